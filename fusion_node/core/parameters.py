"""Every figure that a hold goes by, and why. A wait ends at the reading nearest to it."""

# Close evidence: the log odds that the close readings are an object that echoes half the time, and not ghosts.
SIGHTED = 10.0  # ghosts that follow the model get here less than once in 20,000 readings
MOST_WORTH = 4.0  # of one reading, so that a sighting takes three
LEAST_WORTH = 0.5  # so that it takes at most twenty, however many ghosts the model has
JUMP_WORTH = 0.5  # the share that is left to a reading far from the last close one, as ghosts are
LEAK = 0.7  # log 2, for each reading that is not close
GHOSTS_AGREE = 0.5  # about the chance that two close ghosts lie near each other
MOST_EVIDENCE = 18.0  # bounds the leak's memory. Too-close readings must reach it, since strays all read alike
BUSY_S, BUSY_STEP_S = 0.5, 0.1  # whatever the model, this much of close readings is an object, if there are five
BUSY_LEAK = 0.2  # of a reading's time, for each that is not close: one in three still adds up
RUSH_M_S = 2.0  # the filter takes a faster approach for ghosts, so its track is a sighting
LONG_RUSH_M_S = 1.0  # the same for one that has come NEAR_M, which no ghosts do: a noisy model trails even that
DISPUTED_ECHOES = 2  # more of them against another sensor's word: now and then, a few ghosts fall in line
DISPUTED_S = 0.3  # close echoes must last this long against another sensor's word: at 0.1 s, real ghosts set it off

# Leaving: far echoes that agree.
LEAVE_S = 0.15  # after the three that confirm their track, which makes about 0.25 s in all
LEAVE_STEP_S = 0.07  # the most that one echo adds, so that slow sensors need several
MARGINAL = 0.25  # of a step, for an echo within the noise of the stop distance
DOUBTFUL = 0.08  # for one that the held object could give itself, such as a double echo: it takes as long as FADE_S
DROPOUT, STRAY, RETURN = 0.25, 0.75, 5.0  # steps taken back by no target, by a stray echo, and by the object's own

# Waiting: no close echo, and nothing to show that the object has left.
BLIND_S = 0.25  # the reason becomes `blind`: longer than most bursts of dropouts
GLIMPSE_S = 0.5  # two ghosts must not cost a second
FADE_S = 2.0  # a hard object's echoes seldom fail for longer
PATCHY_GAIN, PATCHY_MOST = 0.1, 3.0  # each miss between its echoes, on average, adds FADE_S again, up to this often
DUE_S = 1.5  # after an arrival that was only predicted

# Arrivals: an object that was lost on its way in.
NEAR_M = 0.5  # beyond the stop distance: a followed object that is lost within this is still there
ARRIVAL_S, ARRIVAL_PERIODS = 1.0, 11  # any other counts only if it was this near in time
HASTE = 1.2  # it may come this much faster than measured
SLOWEST_M_S = 0.1  # an approach that noise hides is taken to be at least this fast

# Distances.
NEARLY_M = 0.1  # an object this near the stop distance may be what the filter stopped for
APART_M = 0.15  # readings that differ by less may be of the same thing
EDGE_M = 0.05  # a reading this near the dead zone may come from inside it
OUT_STEPS, OUT_STEP_M = 4, 0.35  # a way out of the dead zone takes this many steps, no longer than this: ghosts jump

# Odometry.
BACKED_M = 0.05  # more than a robot rocks as it brakes
TURNED_RAD = 0.8  # 45 degrees: what was ahead is then out of the way
PLACE_M = 1.0  # beyond the stop distance: something that drops out of sight within this may be under the beam
STILL_M_S = 0.5  # the error in an object's own speed while the robot brakes

# Another sensor's word that an object has left.
FIRST_SIGHT_S, LAST_SIGHT_S = 0.5, 0.1  # how far apart two sensors may first see one object, and last see it
