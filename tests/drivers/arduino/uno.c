/* Runs a sketch on a simulated Uno, and copies its serial output to stdout.
 *
 *     uno SKETCH.elf SECONDS ECHO_US UNPLUG_S
 *
 * An HC-SR04 on pins 9 and 10 answers each trigger with a pulse of ECHO_US, until it is unplugged. From then on the
 * pin picks up mains hum, unless the sketch pulls it up. */
#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>
#include <simavr/sim_time.h>
#include <stdio.h>
#include <stdlib.h>

enum { TRIGGER = 1, ECHO = 2, BURST_US = 450, HUM_US = 10000, STEP_US = 10 };

static avr_t *avr;
static double echo_us, unplug_us, rise_us = -1e9;

static double now_us(void) { return avr->cycle / 16.0; }

static void on_trigger(avr_irq_t *irq, uint32_t level, void *unused) {
  if (irq->value && !level && now_us() > rise_us + echo_us) rise_us = now_us() + BURST_US;
}

static avr_cycle_count_t drive_echo(avr_t *mcu, avr_cycle_count_t when, void *unused) {
  avr_ioport_state_t port;
  avr_ioctl(avr, AVR_IOCTL_IOPORT_GETSTATE('B'), &port);
  int level = now_us() >= rise_us && now_us() < rise_us + echo_us;
  if (now_us() >= unplug_us) level = (port.port >> ECHO & 1) || (long)(now_us() / HUM_US) % 2;
  avr_ioport_external_t outside = {.name = 'B', .mask = 1 << ECHO, .value = level << ECHO};
  avr_ioctl(avr, AVR_IOCTL_IOPORT_SET_EXTERNAL('B'), &outside);
  avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('B'), ECHO), level);
  return when + 16 * STEP_US;
}

static void on_byte(avr_irq_t *irq, uint32_t byte, void *unused) { putchar(byte); }

static void quiet(avr_t *mcu, const int level, const char *format, va_list arguments) {}

int main(int count, char **arguments) {
  static elf_firmware_t firmware;
  avr_global_logger_set(quiet);
  if (count != 5 || elf_read_firmware(arguments[1], &firmware)) return 2;
  echo_us = atof(arguments[3]);
  unplug_us = 1e6 * atof(arguments[4]);
  avr = avr_make_mcu_by_name("atmega328p");
  avr_init(avr);
  firmware.frequency = 16000000;
  avr_load_firmware(avr, &firmware);

  uint32_t flags = 0; /* no echo to the console, and no sleeping */
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
  avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT), on_byte, NULL);
  avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('B'), TRIGGER), on_trigger, NULL);
  avr_cycle_timer_register(avr, 1, drive_echo, NULL);
  for (double end_us = 1e6 * atof(arguments[2]); now_us() < end_us;)
    if (avr_run(avr) == cpu_Crashed) return 1;
  return 0;
}
