/* As much of ESP-IDF as the example uses, on threads and libmosquitto. It stands in for each of its headers.
 * The robot wants 0.5 m/s, and prints its speed whenever that changes. */
#pragma once
#include <mosquitto.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define portMAX_DELAY 0
#define pdMS_TO_TICKS(ms) (ms)
#define vTaskDelay(ms) usleep(1000 * (ms))
#define xSemaphoreCreateMutex() (&mutex)
#define xSemaphoreTake(lock, wait) pthread_mutex_lock(lock)
#define xSemaphoreGive(lock) pthread_mutex_unlock(lock)
#define xTaskCreate(task, ...) (second_task = task, pthread_create(&thread, NULL, run_task, NULL))
#define esp_random() ((uint32_t)getpid())
#define esp_mqtt_client_subscribe(client, topic, qos) mosquitto_subscribe(client, NULL, topic, qos)
#define esp_mqtt_client_publish(client, topic, data, size, qos, retain) \
    mosquitto_publish(client, NULL, topic, (size) ? (int)(size) : (int)strlen(data), data, qos, retain)
#define esp_mqtt_client_register_event(client, which, function, argument) (handler = function)
#define esp_mqtt_client_start mosquitto_loop_start

enum { MQTT_EVENT_CONNECTED, MQTT_EVENT_DISCONNECTED, MQTT_EVENT_DATA };
typedef pthread_mutex_t *SemaphoreHandle_t;
typedef const char *esp_event_base_t;
typedef struct mosquitto *esp_mqtt_client_handle_t;
typedef struct {
    esp_mqtt_client_handle_t client;
    char *data;
    int data_len, total_data_len;
    bool retain;
} esp_mqtt_event_t, *esp_mqtt_event_handle_t;
typedef struct {
    struct { struct { const char *uri; } address; } broker;
    struct { int keepalive; } session;
    struct { int reconnect_timeout_ms; } network;
} esp_mqtt_client_config_t;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_t thread;
static void (*second_task)(void *), (*handler)(void *, esp_event_base_t, int32_t, void *);

static void *run_task(void *unused) { return second_task(unused), NULL; }

static int64_t esp_timer_get_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void connected(struct mosquitto *client, void *unused, int code) {
    handler(NULL, "", MQTT_EVENT_CONNECTED, &(esp_mqtt_event_t){.client = client});
}

static void disconnected(struct mosquitto *client, void *unused, int code) {
    handler(NULL, "", MQTT_EVENT_DISCONNECTED, &(esp_mqtt_event_t){.client = client});
}

static void heard(struct mosquitto *client, void *unused, const struct mosquitto_message *m) {
    handler(NULL, "", MQTT_EVENT_DATA, &(esp_mqtt_event_t){client, m->payload, m->payloadlen, m->payloadlen, m->retain});
}

static esp_mqtt_client_handle_t esp_mqtt_client_init(const esp_mqtt_client_config_t *config) {
    mosquitto_lib_init();
    struct mosquitto *client = mosquitto_new(NULL, true, NULL);
    mosquitto_connect_callback_set(client, connected);
    mosquitto_disconnect_callback_set(client, disconnected);
    mosquitto_message_callback_set(client, heard);
    mosquitto_connect(client, "127.0.0.1", atoi(strrchr(config->broker.address.uri, ':') + 1), config->session.keepalive);
    return client;
}

void read_command(float *speed, float *turn) { *speed = 0.5f, *turn = 0; }
void read_odometry(float *speed, float *turn) { *speed = *turn = 0; }

void drive(float speed, float turn) {
    static float before = -1;
    if (speed != before) printf("%g\n", before = speed), fflush(stdout);
}

void gate_run(const char *url);
int main(int count, char **words) { gate_run(words[1]); }
