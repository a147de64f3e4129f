/* A motor controller on ESP-IDF 5. Bring up the network, and then call gate_run().
 *
 * The motors have a task of their own, which never waits for the network.
 */
#include <stdio.h>

#include "esp_random.h"
#include "esp_timer.h"
#include "freertos/FreeRTOS.h"
#include "freertos/semphr.h"
#include "freertos/task.h"
#include "fusion_gate.h"
#include "mqtt_client.h"

#define ROOT "fusion/robot/" /* "robot" is the [node] name */

/* Yours to write. All are in m/s forwards and rad/s to the left. */
void read_command(float *speed, float *turn);
void read_odometry(float *speed, float *turn);
void drive(float speed, float turn);

static fusion_gate gate;
static SemaphoreHandle_t lock;

static uint32_t now_ms(void) { return (uint32_t)(esp_timer_get_time() / 1000); }

static void on_mqtt(void *unused, esp_event_base_t base, int32_t id, void *data) {
    esp_mqtt_event_handle_t event = data;
    if (id == MQTT_EVENT_CONNECTED) {
        esp_mqtt_client_subscribe(event->client, ROOT "compact", 0);
        esp_mqtt_client_subscribe(event->client, ROOT "status", 0);
    }
    xSemaphoreTake(lock, portMAX_DELAY);
    if (id == MQTT_EVENT_DISCONNECTED) fusion_lost(&gate);
    if (id == MQTT_EVENT_DATA && event->data_len == event->total_data_len) /* the gate needs no long message */
        fusion_hear(&gate, event->data, (size_t)event->data_len, event->retain, now_ms());
    xSemaphoreGive(lock);
}

static void motors(void *unused) {
    for (;; vTaskDelay(pdMS_TO_TICKS(10))) {
        float speed, turn;
        read_command(&speed, &turn);
        xSemaphoreTake(lock, portMAX_DELAY);
        fusion_limit(&gate, &speed, &turn, false, now_ms());
        xSemaphoreGive(lock);
        drive(speed, turn);
    }
}

void gate_run(const char *url) {
    lock = xSemaphoreCreateMutex();
    fusion_init(&gate, esp_random());
    xTaskCreate(motors, "motors", 4096, NULL, 10, NULL);

    esp_mqtt_client_config_t config = {
        .broker.address.uri = url, .session.keepalive = 5, .network.reconnect_timeout_ms = 500};
    esp_mqtt_client_handle_t client = esp_mqtt_client_init(&config);
    esp_mqtt_client_register_event(client, MQTT_EVENT_ANY, on_mqtt, NULL);
    esp_mqtt_client_start(client);

    for (;; vTaskDelay(pdMS_TO_TICKS(50))) {
        uint8_t ping[FUSION_PING_BYTES];
        xSemaphoreTake(lock, portMAX_DELAY);
        bool due = fusion_ping(&gate, ping, now_ms());
        xSemaphoreGive(lock);
        if (due) esp_mqtt_client_publish(client, ROOT "compact/ping", (const char *)ping, sizeof ping, 0, 0);

        char json[128];
        float speed, turn;
        read_odometry(&speed, &turn);
        snprintf(json, sizeof json, "{\"speed\":%.3f,\"turn\":%.3f}", speed, turn);
        esp_mqtt_client_publish(client, ROOT "speed", json, 0, 0, 0);
    }
}
