/* Plays a script of messages and questions to the C gate, and prints a line per question. See ../table.py.
 * The script comes on standard input or, on an AVR, from flash. */
#include <stdio.h>
#include <stdlib.h>

#include "fusion_gate.h"

#ifdef __AVR__
#include <avr/io.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>

extern const uint8_t script[] PROGMEM;
static const uint8_t *place = script;
static int next(void) { return pgm_read_byte(place++); }

static int put(char c, FILE *file) {
    (void)file;
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = (uint8_t)c;
    return 0;
}
#else
#define next getchar
#endif

static void take(void *into, size_t size) {
    for (uint8_t *at = (uint8_t *)into; size--;) *at++ = (uint8_t)next();
}

static void show(const void *from, size_t size) {
    for (const uint8_t *at = (const uint8_t *)from; size--;) printf("%02x", *at++);
}

int main(void) {
#ifdef __AVR__
    UCSR0B = 1 << TXEN0;
    fdevopen(put, NULL);
#endif
    static fusion_gate gate;
    const char *const zones[] = {NULL, "front", "rear", "left"};
    uint32_t now_ms;
    for (int step; (step = next()) > 0;) {
        take(&now_ms, 4);
        if (step == 'i') fusion_init(&gate, 7);
        if (step == 'l') fusion_lost(&gate);
        if (step == 'h') {
            bool retained = next();
            uint16_t size;
            take(&size, 2);
            void *payload = malloc(size); /* of the exact size, so that the sanitizer sees any read past it */
            take(payload, size);
            fusion_hear(&gate, payload, size, retained, now_ms);
            free(payload);
        }
        if (step == 'p') {
            uint8_t ping[FUSION_PING_BYTES];
            printf("=");
            show(ping, fusion_ping(&gate, ping, now_ms) ? sizeof ping : 0);
            printf("|\n");
        }
        if (step == 'q') {
            float numbers[3];
            take(numbers, 8);
            fusion_limit(&gate, numbers, numbers + 1, next(), now_ms);
            numbers[2] = fusion_safe_m_s(&gate, NULL, now_ms);
            printf("=");
            show(numbers, sizeof numbers);
            for (int i = 0; i < 4; i++) printf(",%d", fusion_go(&gate, zones[i], now_ms));
            printf(",%s|\n", fusion_reason(&gate, "front", now_ms));
        }
    }
#ifdef __AVR__
    sleep_mode(); /* with interrupts off, this ends the emulator */
#endif
    return 0;
}
