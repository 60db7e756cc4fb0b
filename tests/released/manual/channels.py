import gin


@gin.configurable
def adjacent_channels(a, b):
    return abs(a - b) <= 1
