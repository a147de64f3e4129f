// Stands in for the I2C bus.
struct {
  void begin() {}
  void setClock(long) {}
} Wire;
