import tensorflow as tf

model = tf.saved_model.load("runs/hmat_one_box-seed0/export/team/1")
act = model.signatures["serving_default"]
outputs = act(observation=tf.zeros([1, 2, 12]), state=tf.zeros([1, 5]))
