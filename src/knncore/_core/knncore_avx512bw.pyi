from knncore._core.knncore_baseline import *  # noqa: F403
