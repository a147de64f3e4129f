# For the ROS 2 package mqtt_client: turns the node's stop_topic, "robot/stop", into a std_msgs/Bool.
/**/*:
  ros__parameters:
    broker:
      host: 127.0.0.1
      port: 1883
    bridge:
      mqtt2ros:
        mqtt_topics:
          - robot/stop
        robot/stop:
          ros_topic: /fusion_stop
          primitive: true
