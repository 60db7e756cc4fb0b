import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tf_teach.agents.td3 import kernels

SIZES = st.integers(1, 9)


@given(SIZES, SIZES, SIZES, SIZES)
def test_the_product_and_its_gradients_are_matmuls(members, batch, inputs, outputs):
    generator = np.random.default_rng(0)
    x, kernel, weight = (
        tf.constant(generator.standard_normal((members, *shape), np.float32))
        for shape in [(batch, inputs), (inputs, outputs), (batch, outputs)]
    )
    results = []
    for product in (kernels.product, tf.matmul):
        with tf.GradientTape() as tape:
            tape.watch([x, kernel])
            y = product(x, kernel) * weight
        results.append([y, *tape.gradient(y, [x, kernel])])
    for ours, plain in zip(*results, strict=True):
        np.testing.assert_allclose(ours, plain, atol=1e-5)
