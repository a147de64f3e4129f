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
  bool answered = !sensor.timeoutOccurred() && sensor.last_status == 0 && millimetres != 65535;
  uint8_t status = (sensor.readReg(VL53L0X::RESULT_RANGE_STATUS) >> 3) & 0x0F;
  bool weak = status == 4 || status == 6 || status == 9;  // too little light came back, or from too far
  if (!answered || sensor.last_status != 0) {
    Serial.println("invalid");  // a dead sensor must not look like open space
  } else if (status == 8 || status == 10) {
    Serial.println("-inf");  // too near
  } else if (status == 11 && millimetres < 8190) {
    Serial.print(millimetres);
    Serial.println(" mm");
  } else if (status == 11 || weak) {
    Serial.println("inf");
  } else {
    Serial.println("invalid");  // 1 to 3 are hardware faults
  }
}
