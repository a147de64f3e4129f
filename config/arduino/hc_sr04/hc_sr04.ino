// An HC-SR04 for fusion-node: prints a line such as "123.4 cm" about 16 times a second.
// Settings: protocol = "text", unit = "cm", model = "hc_sr04". Not yet tried on hardware.

const int TRIGGER_PIN = 9;
const int ECHO_PIN = 10;  // 5 V: a 3.3 V board needs a divider
const unsigned long PERIOD_MS = 60;  // lets the last ping die away
const unsigned long LONGEST_ECHO_US = 25000;  // 4.3 m

void setup() {
  Serial.begin(9600);
  pinMode(TRIGGER_PIN, OUTPUT);
  pinMode(ECHO_PIN, INPUT_PULLUP);  // unplugged, it would float, and mains hum would pass for echoes
}

void loop() {
  unsigned long started = millis();
  static unsigned long pinged = 0;
  static bool listening = false;
  if (digitalRead(ECHO_PIN) == HIGH) {
    // Some modules wait up to 200 ms for a lost echo. Any longer, and the pin is stuck.
    listening = listening && started - pinged < 220;
    Serial.println(listening ? "inf" : "invalid");
  } else {
    pinged = started;
    digitalWrite(TRIGGER_PIN, HIGH);
    delayMicroseconds(10);
    digitalWrite(TRIGGER_PIN, LOW);
    unsigned long echoUs = pulseIn(ECHO_PIN, HIGH, LONGEST_ECHO_US);
    listening = echoUs == 0 && digitalRead(ECHO_PIN) == HIGH;
    if (echoUs > 0) {
      Serial.print(echoUs / 58.3, 1);
      Serial.println(" cm");
    } else {
      // A live module is still listening, with its pin high. A dead one must not look like open space.
      Serial.println(listening ? "inf" : "invalid");
    }
  }
  while (millis() - started < PERIOD_MS) {}
}
