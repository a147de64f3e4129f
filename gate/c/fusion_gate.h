/* The gate of fusion-node for a microcontroller: C99 or C++, with no allocation and no I/O. MIT licence.
 *
 * Your MQTT client subscribes to fusion/<name>/compact and fusion/<name>/status, and passes each whole message to
 * fusion_hear. It publishes what fusion_ping makes on fusion/<name>/compact/ping, and calls fusion_lost when its
 * connection ends. The motor loop passes each command through fusion_limit.
 *
 * `now_ms` is a millisecond clock such as millis(), which may wrap. If two tasks share a gate, hold a lock round each
 * call. The rules are those of fusion_gate/permit.py, and the tests hold the two to the same answers.
 */
#ifndef FUSION_GATE_H
#define FUSION_GATE_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef FUSION_MOST_ZONES
#define FUSION_MOST_ZONES 4 /* with a node that has more, the gate stays closed and says so */
#endif
#ifndef FUSION_DRIFT_MS_PER_S
#define FUSION_DRIFT_MS_PER_S 1 /* how far this clock may run from the node's; a ceramic resonator needs 10 */
#endif
#define FUSION_PING_BYTES 14

typedef struct fusion_gate fusion_gate;

/* `id` must differ between the gates of one robot: take a random number, or a serial number. */
static inline void fusion_init(fusion_gate *gate, uint32_t id);
/* The connection has ended. The gate closes at once. */
static inline void fusion_lost(fusion_gate *gate);
/* One whole message from either topic. */
static inline void fusion_hear(fusion_gate *gate, const void *payload, size_t size, bool retained, uint32_t now_ms);
/* Call it often. If it returns true, publish `ping` at QoS 0, not retained. */
static inline bool fusion_ping(fusion_gate *gate, uint8_t ping[FUSION_PING_BYTES], uint32_t now_ms);
/* Scales a command down along its own arc to what is safe now. With `dock` it may creep up to contact. */
static inline void fusion_limit(fusion_gate *gate, float *speed_m_s, float *turn_rad_s, bool dock, uint32_t now_ms);
/* Whether the zone has a live GO. Here and below, a `zone` of NULL stands for all of them. */
static inline bool fusion_go(fusion_gate *gate, const char *zone, uint32_t now_ms);
/* The highest speed that is safe now: 0 while closed, and INFINITY if the node has no [speed] table. */
static inline float fusion_safe_m_s(fusion_gate *gate, const char *zone, uint32_t now_ms);
/* Why it is closed, or "clear". The text lasts until the next fusion_hear. */
static inline const char *fusion_reason(fusion_gate *gate, const char *zone, uint32_t now_ms);

/* ---- The rest is private. Times are microseconds on the gate's clock, unless they are named node_us. ---- */

#define FUSION_NEVER (-(INT64_C(1) << 60))
#define FUSION_MOST_US (INT64_C(1) << 55) /* a time beyond this is malformed, so no sum overflows */
#define FUSION_LAG_US INT64_C(2000)       /* how far behind the truth a millisecond clock may read */
#define FUSION_PING_US INT64_C(500000)
#define FUSION_PONG_LASTS_US INT64_C(3000000)
#define FUSION_STOP_LASTS_US INT64_C(400000)
#define FUSION_QUIET_US INT64_C(1500000)
#define FUSION_ANY_SPEED 0xFFFFu
#define FUSION_UNANSWERED "the node has not answered a ping"
#define FUSION_OFFLINE "the node is offline"
#define FUSION_TWINS "two nodes are named alike"
#define FUSION_UNDECIDED "no decision yet"

enum { FUSION_VERSION = 1, FUSION_MOST_BOOTS = 8, FUSION_STEPS = 8, FUSION_KNOTS = 4 * FUSION_STEPS };
enum { FUSION_AHEAD = 1, FUSION_ASTERN = 2, FUSION_LEFT = 4, FUSION_RIGHT = 8 };
enum { FUSION_GO = 1, FUSION_FINAL = 2 };
enum {
    FUSION_PONG_BYTES = 26,
    FUSION_STATUS_BYTES = 8,
    FUSION_ZONE_BYTES = 5,
    FUSION_REASON_BYTES = 15,
    FUSION_DECISION_BYTES = 48,
    FUSION_ARCS_BYTES = 8 + 4 * FUSION_KNOTS
};

typedef struct {
    int64_t until_us;           /* when its GO ends */
    int64_t last_seq, last_us;  /* the last decision in good order, and when it came */
    const char *why;            /* it is closed from then on; NULL for the node's own reason */
    uint32_t name;
    uint16_t safe_mm_s;
    uint8_t faces;
    char reason[FUSION_REASON_BYTES];
} fusion_zone;

typedef struct {
    uint32_t boot;
    bool followed, stranger;
} fusion_twin;

struct fusion_gate {
    int64_t now_us;
    uint32_t id, now_ms;
    fusion_twin twins[FUSION_MOST_BOOTS]; /* in the order first heard */
    uint8_t twin_count;

    struct { /* what this connection has heard */
        int64_t met_us, heard_us, twin_until_us, ping_us, pong_us, offline_us;
        int64_t offset_us; /* a lower bound on our clock minus the node's, as of pong_us */
        const char *why;   /* it is closed, while the zones of this boot are not known */
        uint32_t boot, listed_boot, pinged_boot;
        bool met;
        uint16_t creep_mm_s;
        uint8_t zone_count;
        fusion_zone zones[FUSION_MOST_ZONES];
    } link;

    struct { /* the newest decision in good order, of any zone */
        int64_t made_us, node_us, seq;
        bool has_arcs;
        uint8_t arcs[FUSION_ARCS_BYTES];
    } newest;
};

/* ---- Bytes and time ---- */

static inline uint16_t fusion_u16(const uint8_t *at) { return (uint16_t)(at[0] | (unsigned)at[1] << 8); }
static inline uint32_t fusion_u32(const uint8_t *at) { return fusion_u16(at) | (uint32_t)fusion_u16(at + 2) << 16; }
static inline int64_t fusion_i64(const uint8_t *at) {
    return (int64_t)(fusion_u32(at) | (uint64_t)fusion_u32(at + 4) << 32);
}
static inline bool fusion_is_time(int64_t us) { return -FUSION_MOST_US < us && us < FUSION_MOST_US; }
static inline int64_t fusion_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t fusion_drift_us(int64_t span_us) { return span_us / 1000 * FUSION_DRIFT_MS_PER_S; }

static inline uint32_t fusion_crc32(const char *text, size_t size) {
    uint32_t crc = UINT32_MAX;
    while (size--) {
        crc ^= (uint8_t)*text++;
        for (uint8_t bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? UINT32_C(0xEDB88320) : 0);
    }
    return ~crc;
}

static inline int64_t fusion_now(fusion_gate *gate, uint32_t now_ms) {
    if (!gate->now_us || (uint32_t)(gate->now_ms - now_ms) > 1000) { /* not one that was read just before the last */
        gate->now_us += (int64_t)(uint32_t)(now_ms - gate->now_ms) * 1000;
        gate->now_ms = now_ms;
    }
    return gate->now_us;
}

/* The node reads its clock only after our ping has left, so adding this to its times never makes them too late. */
static inline int64_t fusion_offset_us(const fusion_gate *gate) {
    if (gate->link.offset_us == FUSION_NEVER) return FUSION_NEVER;
    return gate->link.offset_us - fusion_drift_us(gate->now_us - gate->link.pong_us);
}

/* ---- Who is speaking ---- */

static inline void fusion_shut(fusion_zone *zone, const char *why) {
    zone->until_us = FUSION_NEVER;
    zone->why = why;
}

static inline void fusion_close(fusion_gate *gate, const char *why) {
    gate->newest.made_us = FUSION_NEVER;
    gate->link.why = why ? why : "the node has not listed its zones yet";
    for (uint8_t i = 0; i < FUSION_MOST_ZONES; i++) fusion_shut(&gate->link.zones[i], why ? why : FUSION_UNDECIDED);
}

/* Two boots that spoke in turns ran side by side. Only the one that the gate followed first is its own. */
static inline fusion_twin *fusion_hear_twin(fusion_gate *gate, uint32_t boot) {
    fusion_twin *twin = gate->twins, *end = twin + gate->twin_count;
    while (twin < end && twin->boot != boot) twin++;
    if (twin == end) {
        if (gate->twin_count < FUSION_MOST_BOOTS) gate->twin_count++;
        else memmove(gate->twins, gate->twins + 1, sizeof gate->twins - sizeof *twin), twin--;
        twin->boot = boot;
        twin->followed = twin->stranger = false;
    } else if (!twin->stranger) { /* so all that were first heard since have run beside it */
        fusion_twin *own = NULL;
        uint8_t rivals = 0;
        for (fusion_twin *each = twin; each < end; each++) {
            if (each->stranger) continue;
            rivals++;
            if (each->followed && !own) own = each;
        }
        for (fusion_twin *each = twin; rivals > 1 && each < end; each++) each->stranger = each != own;
    }
    return twin;
}

/* A new boot has its own clock and count, and is obeyed only once the last has gone quiet. */
static inline fusion_twin *fusion_meet(fusion_gate *gate, uint32_t boot) {
    if (!gate->link.met || boot != gate->link.boot) {
        gate->link.met = true;
        gate->link.boot = boot;
        gate->link.met_us = gate->now_us;
        if (gate->link.heard_us != FUSION_NEVER) gate->link.twin_until_us = gate->link.heard_us + FUSION_QUIET_US;
        gate->link.offset_us = gate->link.pong_us = FUSION_NEVER;
        for (uint8_t i = 0; i < FUSION_MOST_ZONES; i++) gate->link.zones[i].last_us = FUSION_NEVER;
        fusion_close(gate, gate->now_us < gate->link.twin_until_us ? FUSION_TWINS : NULL);
    }
    gate->link.heard_us = gate->now_us;
    return fusion_hear_twin(gate, boot);
}

static inline fusion_zone *fusion_find(fusion_gate *gate, uint32_t name) {
    for (uint8_t i = 0; i < gate->link.zone_count; i++)
        if (gate->link.zones[i].name == name) return &gate->link.zones[i];
    return NULL;
}

static inline bool fusion_is_listed(const fusion_gate *gate) {
    return gate->link.met && gate->link.zone_count && gate->link.listed_boot == gate->link.boot;
}

/* ---- Messages ---- */

/* Of the JSON on the status topic, only the node's last will matters here. */
static inline void fusion_hear_json(fusion_gate *gate, const char *text, size_t size) {
    static const char offline[] = "{\"state\":\"offline\",\"boot\":\"";
    size_t start = sizeof offline - 1, end = start;
    if (size < start || memcmp(text, offline, start)) return;
    while (end < size && text[end] != '"') end++;
    gate->link.offline_us = gate->now_us;
    fusion_close(gate, FUSION_OFFLINE);
    if (fusion_crc32(text + start, end - start) == gate->link.boot) gate->link.heard_us = FUSION_NEVER; /* no twin */
}

static inline void fusion_hear_status(fusion_gate *gate, const uint8_t *bytes, size_t size) {
    size_t count = (size - FUSION_STATUS_BYTES) / FUSION_ZONE_BYTES;
    fusion_zone *zones = gate->link.zones;
    bool same = count == gate->link.zone_count;
    gate->link.offline_us = FUSION_NEVER;
    gate->link.listed_boot = fusion_u32(bytes + 2);
    gate->link.creep_mm_s = fusion_u16(bytes + 6);
    if (count > FUSION_MOST_ZONES) {
        gate->link.zone_count = 0;
        fusion_close(gate, "the node has more zones than FUSION_MOST_ZONES");
        return;
    }
    gate->link.zone_count = (uint8_t)count;
    for (bytes += FUSION_STATUS_BYTES; count--; bytes += FUSION_ZONE_BYTES, zones++) {
        same = same && zones->name == fusion_u32(bytes);
        zones->name = fusion_u32(bytes);
        zones->faces = bytes[4];
    }
    if (!same) fusion_close(gate, NULL);
}

static inline void fusion_hear_pong(fusion_gate *gate, const uint8_t *bytes) {
    int64_t sent_us = fusion_i64(bytes + 10), node_us = fusion_i64(bytes + 18), now_us = gate->now_us;
    if (fusion_u32(bytes + 6) != gate->id || !fusion_is_time(sent_us) || !fusion_is_time(node_us)) return;
    if (sent_us > now_us) return;
    fusion_meet(gate, fusion_u32(bytes + 2));
    /* Keep the tightest bound, so that one slow answer shortens no GO, unless this answer disproves it. */
    int64_t known_us = fusion_offset_us(gate), bound_us = sent_us - node_us - fusion_drift_us(now_us - sent_us);
    gate->link.offset_us = known_us <= now_us - node_us ? fusion_max(bound_us, known_us) : bound_us;
    gate->link.pong_us = now_us;
    if (sent_us > gate->link.offline_us) gate->link.offline_us = FUSION_NEVER;
}

static inline void fusion_judge(fusion_gate *gate, fusion_zone *zone, fusion_twin *twin, const uint8_t *bytes,
                                int64_t made_us) {
    int64_t now_us = gate->now_us, until_us = made_us + fusion_u32(bytes + 26);
    int64_t answered_until_us = gate->link.pong_us + FUSION_PONG_LASTS_US;
    if (now_us < gate->link.twin_until_us || twin->stranger) {
        fusion_shut(zone, FUSION_TWINS);
        return;
    }
    if (now_us - gate->link.met_us >= FUSION_QUIET_US) twin->followed = true;
    if (!(bytes[32] & FUSION_GO)) {
        memcpy(zone->reason, bytes + 33, FUSION_REASON_BYTES);
        fusion_shut(zone, NULL);
    } else if (gate->link.offline_us != FUSION_NEVER) {
        fusion_shut(zone, FUSION_OFFLINE);
    } else if (now_us > answered_until_us || made_us == FUSION_NEVER) {
        fusion_shut(zone, FUSION_UNANSWERED);
    } else if (until_us <= now_us) {
        fusion_shut(zone, "GO came too late");
    } else {
        twin->followed = true;
        zone->safe_mm_s = fusion_u16(bytes + 30);
        zone->until_us = until_us <= answered_until_us ? until_us : answered_until_us;
        zone->why = until_us <= answered_until_us ? "GO expired" : FUSION_UNANSWERED;
    }
}

static inline bool fusion_is_decision(const uint8_t *bytes, size_t size) {
    bool has_arcs = size == FUSION_DECISION_BYTES + FUSION_ARCS_BYTES;
    if (has_arcs ? !fusion_u32(bytes + FUSION_DECISION_BYTES + 4) : size != FUSION_DECISION_BYTES) return false;
    if (bytes[FUSION_DECISION_BYTES - 1] || !fusion_is_time(fusion_i64(bytes + 18))) return false;
    return !(bytes[32] & FUSION_GO) || !strcmp((const char *)bytes + 33, "clear");
}

/* Returns why the decision cannot be used at all, or NULL. */
static inline const char *fusion_hear_decision(fusion_gate *gate, fusion_zone *zone, const uint8_t *bytes,
                                               size_t size) {
    if (!fusion_is_decision(bytes, size)) return "malformed decision";
    fusion_twin *twin = fusion_meet(gate, fusion_u32(bytes + 2));
    int64_t seq = fusion_i64(bytes + 10), node_us = fusion_i64(bytes + 18), now_us = gate->now_us;
    int64_t made_us = node_us + fusion_offset_us(gate); /* at the earliest */
    if (gate->link.offset_us == FUSION_NEVER || made_us > now_us) gate->link.offset_us = made_us = FUSION_NEVER;
    /* One that was made after the last one came is in order, so one wild seq cannot close the gate for good. */
    if (zone->last_us != FUSION_NEVER && seq <= zone->last_seq && made_us <= zone->last_us)
        return "decision out of order";
    zone->last_seq = seq;
    zone->last_us = now_us;
    fusion_judge(gate, zone, twin, bytes, made_us);

    bool doubted = now_us < gate->link.twin_until_us || twin->stranger || gate->link.offline_us != FUSION_NEVER;
    bool newer = node_us == gate->newest.node_us ? seq > gate->newest.seq : node_us > gate->newest.node_us;
    if (doubted || bytes[32] & FUSION_FINAL || made_us == FUSION_NEVER) {
        gate->newest.made_us = FUSION_NEVER;
    } else if (newer || gate->newest.made_us == FUSION_NEVER) {
        gate->newest.made_us = made_us;
        gate->newest.node_us = node_us;
        gate->newest.seq = seq;
        gate->newest.has_arcs = size > FUSION_DECISION_BYTES;
        memcpy(gate->newest.arcs, bytes + FUSION_DECISION_BYTES, size - FUSION_DECISION_BYTES);
    }
    return NULL;
}

/* ---- How much of a command is safe ---- */

/* As in fusion_gate/arcs.py: the share of the pace that is due to turning names a place on a fan of knots. */
static inline float fusion_share_on_arcs(const uint8_t *arcs, float speed_m_s, float turn_rad_s, bool dock) {
    const uint8_t *mm_s = arcs + 8 + (dock ? 2 * FUSION_KNOTS : 0);
    float turning_m_s = fabsf(turn_rad_s) * ((float)fusion_u32(arcs + 4) / 1e6f);
    float pace_m_s = fabsf(speed_m_s) + turning_m_s;
    if (!(pace_m_s > 0)) return 0;
    /* Knots are counted before mirroring, where a float would lose a slight turn and with it the slower knot. */
    float place = (float)FUSION_STEPS * sqrtf(turning_m_s / pace_m_s);
    int near = (int)place, knots[2] = {near, near + (place > (float)near)};
    uint16_t safe_mm_s = FUSION_ANY_SPEED;
    for (uint8_t i = 0; i < 2; i++) {
        int knot = speed_m_s < 0 ? 2 * FUSION_STEPS - knots[i] : knots[i];
        uint16_t each = fusion_u16(mm_s + 2 * (turn_rad_s < 0 ? (FUSION_KNOTS - knot) % FUSION_KNOTS : knot));
        if (each < safe_mm_s) safe_mm_s = each;
    }
    return (float)safe_mm_s / 1000 / pace_m_s;
}

/* As in fusion_gate/line.py: every zone that it heads for must say GO, and with none it may creep. */
static inline float fusion_share_by_zones(const fusion_gate *gate, float speed_m_s, float turn_rad_s) {
    int way = speed_m_s > 0 ? FUSION_AHEAD : speed_m_s < 0 ? FUSION_ASTERN : 0;
    float leftwards = speed_m_s < 0 ? -turn_rad_s : turn_rad_s;
    int side = leftwards > 0 ? FUSION_LEFT : leftwards < 0 ? FUSION_RIGHT : 0;
    bool live = gate->now_us < gate->newest.made_us + FUSION_STOP_LASTS_US, seen = false;
    uint16_t safe_mm_s = FUSION_ANY_SPEED;
    for (uint8_t i = 0; i < gate->link.zone_count; i++) {
        const fusion_zone *zone = &gate->link.zones[i];
        bool go = gate->now_us < zone->until_us, ahead = zone->faces & way;
        live = live || go;
        if (!ahead && !(zone->faces & side)) continue;
        if (!go) return 0;
        if (zone->safe_mm_s < safe_mm_s) safe_mm_s = zone->safe_mm_s;
        seen = seen || ahead;
    }
    if (!live) return 0;
    if (!seen && gate->link.creep_mm_s < safe_mm_s) safe_mm_s = gate->link.creep_mm_s;
    return safe_mm_s == FUSION_ANY_SPEED || !way ? 1 : (float)safe_mm_s / 1000 / fabsf(speed_m_s);
}

/* The zone whose GO ends first, of those that `name` stands for, and their least safe speed. */
static inline const fusion_zone *fusion_weakest(fusion_gate *gate, const char *name, uint16_t *safe_mm_s) {
    const fusion_zone *weakest = NULL, *named = name ? fusion_find(gate, fusion_crc32(name, strlen(name))) : NULL;
    *safe_mm_s = FUSION_ANY_SPEED;
    for (uint8_t i = 0; fusion_is_listed(gate) && i < gate->link.zone_count; i++) {
        const fusion_zone *zone = &gate->link.zones[i];
        if (name && zone != named) continue;
        if (!weakest || zone->until_us < weakest->until_us) weakest = zone;
        if (zone->safe_mm_s < *safe_mm_s) *safe_mm_s = zone->safe_mm_s;
    }
    return weakest;
}

/* ---- The calls declared at the top ---- */

static inline void fusion_init(fusion_gate *gate, uint32_t id) {
    memset(gate, 0, sizeof *gate);
    gate->id = id;
    fusion_lost(gate);
}

static inline void fusion_lost(fusion_gate *gate) {
    memset(&gate->link, 0, sizeof gate->link);
    gate->link.heard_us = gate->link.twin_until_us = gate->link.ping_us = gate->link.pong_us = FUSION_NEVER;
    gate->link.offline_us = gate->link.offset_us = FUSION_NEVER;
    fusion_close(gate, NULL);
}

static inline void fusion_hear(fusion_gate *gate, const void *payload, size_t size, bool retained, uint32_t now_ms) {
    const uint8_t *bytes = (const uint8_t *)payload;
    uint8_t kind = size >= FUSION_STATUS_BYTES && bytes[1] == FUSION_VERSION ? bytes[0] : 0;
    fusion_now(gate, now_ms);
    if (size && bytes[0] == '{') {
        fusion_hear_json(gate, (const char *)payload, size);
    } else if (kind == 'S' && (size - FUSION_STATUS_BYTES) % FUSION_ZONE_BYTES == 0) {
        fusion_hear_status(gate, bytes, size);
    } else if (kind == 'P' && size == FUSION_PONG_BYTES) {
        if (!retained) fusion_hear_pong(gate, bytes);
    } else if (kind == 'D' && size >= 10) {
        fusion_zone *zone = fusion_find(gate, fusion_u32(bytes + 6));
        const char *why = !zone ? NULL : retained ? "retained decision" : fusion_hear_decision(gate, zone, bytes, size);
        if (why) {
            fusion_shut(zone, why);
            gate->newest.made_us = FUSION_NEVER;
        }
    } else {
        fusion_close(gate, "malformed message"); /* it may have been a STOP */
    }
}

static inline bool fusion_ping(fusion_gate *gate, uint8_t ping[FUSION_PING_BYTES], uint32_t now_ms) {
    int64_t now_us = fusion_now(gate, now_ms);
    bool appeared = gate->link.boot != gate->link.pinged_boot && gate->link.heard_us >= gate->link.twin_until_us;
    if (now_us - gate->link.ping_us < FUSION_PING_US && !appeared) return false;
    gate->link.ping_us = now_us;
    gate->link.pinged_boot = gate->link.boot;
    ping[0] = 'p';
    ping[1] = FUSION_VERSION;
    for (uint8_t i = 0; i < 4; i++) ping[2 + i] = (uint8_t)(gate->id >> 8 * i);
    for (uint8_t i = 0; i < 8; i++) ping[6 + i] = (uint8_t)((uint64_t)(now_us - FUSION_LAG_US) >> 8 * i);
    return true;
}

static inline void fusion_limit(fusion_gate *gate, float *speed_m_s, float *turn_rad_s, bool dock, uint32_t now_ms) {
    int64_t now_us = fusion_now(gate, now_ms), made_us = gate->newest.made_us;
    bool sane = fabsf(*speed_m_s) + fabsf(*turn_rad_s) < 1e9f; /* false for NaN too */
    bool answered = now_us < gate->link.pong_us + FUSION_PONG_LASTS_US;
    float share = 0;
    if (sane && answered && fusion_is_listed(gate) && made_us != FUSION_NEVER) {
        if (!gate->newest.has_arcs) share = fusion_share_by_zones(gate, *speed_m_s, *turn_rad_s);
        else if (now_us < made_us + fusion_u32(gate->newest.arcs))
            share = fusion_share_on_arcs(gate->newest.arcs, *speed_m_s, *turn_rad_s, dock);
    }
    if (share >= 1) return;
    *speed_m_s = share > 0 ? *speed_m_s * share : 0;
    *turn_rad_s = share > 0 ? *turn_rad_s * share : 0;
}

static inline bool fusion_go(fusion_gate *gate, const char *zone, uint32_t now_ms) {
    uint16_t safe_mm_s;
    const fusion_zone *weakest = fusion_weakest(gate, zone, &safe_mm_s);
    int64_t now_us = fusion_now(gate, now_ms);
    return weakest && now_us < weakest->until_us;
}

static inline float fusion_safe_m_s(fusion_gate *gate, const char *zone, uint32_t now_ms) {
    uint16_t safe_mm_s;
    if (!fusion_go(gate, zone, now_ms)) return 0;
    fusion_weakest(gate, zone, &safe_mm_s);
    return safe_mm_s == FUSION_ANY_SPEED ? INFINITY : (float)safe_mm_s / 1000;
}

static inline const char *fusion_reason(fusion_gate *gate, const char *zone, uint32_t now_ms) {
    uint16_t safe_mm_s;
    const fusion_zone *weakest = fusion_weakest(gate, zone, &safe_mm_s);
    if (fusion_go(gate, zone, now_ms)) return "clear";
    if (!weakest) return fusion_is_listed(gate) ? "unknown zone" : gate->link.why;
    return weakest->why ? weakest->why : weakest->reason;
}

#endif
