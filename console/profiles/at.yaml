# A cellular modem, by the commands of 3GPP TS 27.007. It has not met a real device.
driver: line

options:
  newline: "\r"
  # Unlike a bare AT, it has a reply that no other command's can be taken for.
  ping: AT+CMEE?
  ping_reply: '(?m)^\+CMEE: ?\d'
  final: '^OK$'
  errors: '^(ERROR|\+CM[ES] ERROR:.*|NO CARRIER|NO ANSWER|NO DIALTONE|BUSY)$'
  unsolicited: '^(RING|RDY|(SMS|Call|PB) (Ready|DONE))$|^\+(C(G|E|5G)?REG|CMTI|CDSI|CRING|CLIP|CGEV|CUSD|CTZ[VE]|CIEV|CPIN|CFUN):'

points:
  imei: {read: AT+CGSN, pattern: '\d{14,17}'}
  signal_dbm: {read: AT+CSQ, pattern: '\+CSQ: ?(\d+)', type: int, scale: 2, offset: -113, values: {99: null}}
  bit_error_class: {read: AT+CSQ, pattern: '\+CSQ: ?\d+, ?(\d+)', type: int, values: {99: null}}
  operator: {read: 'AT+COPS?', pattern: '\+COPS: ?\d(?:,\d,")?([^"\n]*)'}
  registration:
    read: AT+CREG?
    pattern: '\+CREG: ?\d,(\d+)'
    values: {0: none, 1: home, 2: searching, 3: denied, 4: unknown, 5: roaming}
  radio:
    read: AT+CFUN?
    pattern: '\+CFUN: ?(\d+)'
    write: AT+CFUN={value}
    values: {0: minimum, 1: full, 4: airplane}

functions:
  # Some modems put the command's name before its answer.
  net.facts:
    fetch:
      maker: {command: AT+CGMI}
      model: {command: AT+CGMM}
      revision: {command: AT+CGMR}
      imei: {command: AT+CGSN, optional: true}
    fields:
      vendor: maker | regex('^(?:\\+CGMI:)? *"?([^"\\n]*)')
      model: model | regex('^(?:\\+CGMM:)? *"?([^"\\n]*)')
      os_version: revision | regex('^(?:\\+CGMR:|Revision:)? *"?([^"\\n]*)')
      serial_number: (imei or '') | regex('\\d{14,17}')
