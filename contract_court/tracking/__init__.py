"""The program that logs a finished run to MLflow. `court/tracking.py` starts it."""
