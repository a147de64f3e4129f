// Stands in for Pololu's library. It goes through the 16 range statuses at 412 mm, and again at the code 8190.
struct VL53L0X {
  enum { RESULT_RANGE_STATUS = 0x14 };
  uint8_t last_status = 0, count = -1;
  void setTimeout(int) {}
  bool init() { return true; }
  void startContinuous(int) {}
  bool timeoutOccurred() { return false; }
  uint16_t readRangeContinuousMillimeters() { return ++count & 16 ? 8190 : 412; }
  uint8_t readReg(uint8_t address) { return address == 0x14 ? (count & 15) << 3 | 0x87 : 0; }
};
