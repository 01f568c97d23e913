version: v2
clean: true
inputs:
  - directory: ../../proto
plugins:
  - local: protoc-gen-ts_proto
    out: src/generated
    opt:
      - forceLong=bigint
      - oneof=unions-value
      - useMapType=true
      - removeEnumPrefix=true
      - unrecognizedEnum=false
      - outputJsonMethods=false
      - outputPartialMethods=false
      - exportCommonSymbols=false
      - importSuffix=.js
      - env=browser
