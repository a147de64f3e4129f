// A VL53L0X for fusion-node: prints a line such as "412 mm" 20 times a second. Needs Pololu's VL53L0X library.
// Settings: protocol = "text", unit = "mm", model = "vl53l0x". Not yet tried on hardware.

#include <VL53L0X.h>
#include <Wire.h>

VL53L0X sensor;

void setup() {
  Serial.begin(9600);
  Wire.begin();
  sensor.setTimeout(100);
  while (!sensor.init()) {
    Serial.println("invalid");
    delay(100);
  }
  sensor.startContinuous(50);
}

void loop() {
  uint16_t millimetres = sensor.readRangeContinuousMillimeters();
  if (sensor.timeoutOccurred() || sensor.last_status != 0 || millimetres == 65535) {
    Serial.println("invalid");  // a dead sensor must not look like open space
  } else if (millimetres >= 8190) {
    Serial.println("inf");
  } else {
    Serial.print(millimetres);
    Serial.println(" mm");
  }
}
