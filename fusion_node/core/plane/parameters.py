"""Every figure that the plane goes by, and why."""

# The robot among the points.
SIDE_M = 0.03  # passing nearer than this costs speed. Any more, and doors are shut
GRAZE_M = 0.01  # nearer than this counts as a hit
LEAD_S = 0.1  # a command stands until the next, and its points are up to a reading old
LEAST_M_S = 0.08  # slower than this is a halt, so that the robot does not inch up to its margin for ever
MOST_M_S = 30.0  # stands for no limit, as when a round robot turns on the spot
LOOKS_ALONG_DEG = 20.0  # a cone that comes this near to the direction of travel shows the way
UNSURE_M = 0.1  # added to the margin while the robot's motion is only known from its commands
FAN_S = 0.04  # the fan is worked out at most this often, unless something has come nearer

# What a beam sees now.
ARC_POINTS = 9
SAME_M = 0.15  # an echo this near the beam's clear distance is of the object there
FADE_S = 0.3  # with no echo for this long, the object has left the cone, and only its place can remain
OWN_M_S = 0.4  # an object that closes this much faster than the robot drives is coming by itself

# Where in the cone it is, from the ranges so far.
HISTORY, HISTORY_STEP_S = 12, 0.08  # echoes kept, and the least time between them
FIT_M, FIT_SHARE = 0.01, 0.03  # how well a still point fits them: this, plus the sensor's noise and odometry's error
NOISE_GAIN = 0.05
UNTRUSTED = 4.0  # times as loosely, when the robot's motion is only known from its commands
WIDEST = 1.25  # times the stated cone: the true one is never quite that

# Places.
STILL_S = 0.4  # what stood still this long is a place: at speed, a thin leg is heard for little longer
NARROW_RAD, SPOT_S = 0.09, 0.15  # a cone of under 10 degrees places a thing at once, and sees it go as surely
LONG_S = 0.7  # unless that stood this long, and so may be a low box that has sunk under the beam
NEAR_M = 1.2  # but only within this range: further off, the arc is too wide to say where
INNER = 0.6  # of the stated cone: the part in which a reading surely shows what is there
EDGE = 0.7  # of it: something that left the cone by the side is beyond this
GLANCE_RAD = 0.45  # seen from this much further round, a smooth surface may give no echo
SAME_POSE_M, SAME_POSE_RAD = 0.003, 0.01  # from so near to where it saw a place, a sensor should see it again
GONE = 0.02  # a place is gone once no factory gives its misses more than this chance
MISS_S = 0.05  # misses that come more often than this count as less than one each
PAST = 0.2  # the chance, at most, that an echo from beyond an object is a ghost or came through it
DOUBT_S = 0.6  # after an object seems to move off, the time in which something else may prove to stand behind it
WITNESS_M, WITNESS_S = (
    0.2,
    1.5,
)  # one sensor that sees an object go speaks for others that saw it this near, this lately
LEFT_BEHIND_M = 5.0  # after this much driving, odometry has drifted too far to keep a place
PLACES = 64

# Scans.
BORNE_OUT_M = 0.05  # points this near to each other, besides the beams' spacing, are of one thing
FIRST_ODDS = 0.005  # that a lone point is real, under the factory with the fewest ghosts: dust is far commoner
GHOSTS_AGREE = 0.05  # the chance that a ghost lands on a given point
CLOSES_M = 0.12  # how much nearer a thing may have come since the last scan, and so into the dead zone
STILL_HITS = 5  # a point with this many has stood for several scans, and is kept when it goes out of the field
SCANS_MISSED = 2  # a dark or thin thing may miss this many scans and still stand
COARSE = 32  # a scan of fewer points has wide beams, so a lone one is worth slowing for
WIDEST_BEAM_RAD = 0.2
LEAST_ECHOES = 0.02  # of a spinning lidar's beams: with fewer, it is covered
SHOWS_DEG, SHOWS_SHARE = 20, 0.6  # it shows the way if this share of the sectors within this angle of it have a reading

# Things that move.
RUN_M_S = 3.0  # what seems to move faster than this is two things
MOVED_M = 0.1  # a scan's point is elsewhere if it is this far off
FLOW_SCANS, FLOW_STALE_S = 3, 1.0  # a scan is compared with the one this many before it, unless that is older than this
COMING_STEPS, STEADY_M_S = 2, 0.5  # a sonar's echoes must close this many times in a row, at speeds this alike
CONVERGING_STEPS, CONVERGING_M_S = 4, 0.25  # or this often, this fast, if the robot's motion could explain each step
ABREAST_DEG = 80.0  # driving does not close on what is further than this from its direction
