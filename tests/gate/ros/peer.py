"""The rest of a ROS robot, run by the ROS environment: it publishes the JSON lines it reads, and prints what it hears.

Its arguments are its subscriptions, as TOPIC=TYPE.
"""

import json
import sys
import threading
import time
from functools import cache, partial, reduce

import rclpy
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import LaserScan, Range
from std_msgs.msg import String
from std_srvs.srv import Trigger

KINDS = {kind.__name__: kind for kind in (Twist, TwistStamped, Odometry, LaserScan, Range, String)}


def tell(topic, time_s, value):
    sys.stdout.write(json.dumps([topic, time_s, value]) + "\n")
    sys.stdout.flush()


def hear(topic, message):
    time_s = time.monotonic()
    if isinstance(message, String):
        return tell(topic, time_s, message.data)
    if isinstance(message, TwistStamped):
        age_s = time.time() - Time.from_msg(message.header.stamp).nanoseconds / 1e9
        tell("header", time_s, [message.header.frame_id, age_s])
        message = message.twist
    return tell(topic, time_s, [message.linear.x, message.angular.z, message.linear.y])


@cache
def publisher(topic, kind):
    return node.create_publisher(KINDS[kind], topic, qos_profile_sensor_data if kind in ("Range", "LaserScan") else 10)


def obey(topic, kind, fields, stamp_s):
    if kind == "Trigger":
        client = node.create_client(Trigger, topic)
        client.wait_for_service()
        return tell(topic, time.monotonic(), client.call(Trigger.Request()).success)
    message, outlet = KINDS[kind](), publisher(topic, kind)
    for path, value in fields.items():
        *parents, name = path.split(".")
        setattr(reduce(getattr, parents, message), name, value)
    if stamp_s:
        message.header.stamp = Time(nanoseconds=int(stamp_s * 1e9)).to_msg()
    time_s = time.monotonic()
    outlet.publish(message)
    return tell(f"sent {topic}", time_s, None) if kind.startswith("Twist") else None


rclpy.init(args=[])
node = rclpy.create_node("peer")
for topic, kind in (word.split("=") for word in sys.argv[1:]):
    qos = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL) if kind == "String" else 100
    node.create_subscription(KINDS[kind], topic, partial(hear, topic), qos)
threading.Thread(target=rclpy.spin, args=[node], daemon=True).start()
for line in sys.stdin:
    obey(*json.loads(line))
