# Merge into your twist_mux parameters.
twist_mux:
  ros__parameters:
    locks:
      fusion_stop:
        topic: /fusion_stop
        # Never 0: this is what locks the robot when the node, the broker or the bridge dies.
        timeout: 0.3
        # Blocks every input of lower priority. Give a joystick more than this to back away by hand.
        priority: 200
