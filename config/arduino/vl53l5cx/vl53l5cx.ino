// A VL53L5CX for fusion-node: prints its 64 zones on one line, 15 times a second. Needs SparkFun's VL53L5CX library,
// and a board with room for the sensor's firmware, such as an ESP32 or a Pico.
// Settings: protocol = "text_grid", unit = "mm", and z_m. Not yet tried on hardware.

#include <SparkFun_VL53L5CX_Library.h>
#include <Wire.h>

SparkFun_VL53L5CX sensor;
VL53L5CX_ResultsData results;

void setup() {
  Serial.begin(115200);
  Wire.begin();
  Wire.setClock(400000);
  while (!(sensor.begin() && sensor.setResolution(64) && sensor.setRangingFrequency(15) && sensor.startRanging())) {
    Serial.println("no sensor");
    delay(500);
  }
}

void loop() {
  if (!sensor.isDataReady() || !sensor.getRangingData(&results)) {
    return;  // a dead sensor prints nothing, which stops the robot
  }
  for (int printed = 0; printed < 64; printed++) {
    int zone = printed ^ 7;  // the lens turns each row round
    uint8_t status = results.target_status[zone];
    if (status == 5 || status == 6 || status == 9 || status == 10) {
      Serial.print(results.distance_mm[zone]);
    } else {
      Serial.print(status == 255 ? "inf" : "nan");
    }
    Serial.print(printed < 63 ? "," : "\r\n");
  }
}
