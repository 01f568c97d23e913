version: v2
clean: true
inputs:
  - directory: ../../proto
    # Only an arena's replay has these, and only the server can play that.
    exclude_types:
      - tickshard.v1.ArenaTick
      - tickshard.v1.BackendCall
      - tickshard.v1.BackendFailure
      - tickshard.v1.BackendInput
      - tickshard.v1.BackendOutcome
      - tickshard.v1.MapName
      - tickshard.v1.MapPiece
plugins:
  - local: protoc-gen-ts_proto
    out: src/generated
    opt:
      # A bundler can then drop each encoder and decoder that is not used.
      - outputStandaloneFunctions=true
      - forceLong=bigint,oneof=unions-value,useMapType=true,enumsAsLiterals=true,removeEnumPrefix=true,unrecognizedEnum=false
      - outputJsonMethods=false,outputPartialMethods=false,exportCommonSymbols=false,importSuffix=.js,env=browser,initializeFieldsAsUndefined=false
