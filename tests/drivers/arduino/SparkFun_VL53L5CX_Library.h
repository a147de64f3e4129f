// Stands in for SparkFun's library. The last zone of each row sees something, and the first one fails.
struct VL53L5CX_ResultsData {
  int16_t distance_mm[64];
  uint8_t target_status[64];
};

struct SparkFun_VL53L5CX {
  bool begin() { return true; }
  bool setResolution(int) { return true; }
  bool setRangingFrequency(int) { return true; }
  bool startRanging() { return true; }
  bool isDataReady() { return true; }
  bool getRangingData(VL53L5CX_ResultsData *results) {
    for (int zone = 0; zone < 64; zone++) {
      results->distance_mm[zone] = 500;
      results->target_status[zone] = zone % 8 == 7 ? 5 : zone % 8 ? 255 : 4;
    }
    return true;
  }
};
