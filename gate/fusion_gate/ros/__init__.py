"""The gate as a ROS 2 node, on the user's own rclpy. `python -m fusion_gate.ros` starts it."""
