version: v2
clean: true
inputs:
  - directory: ../../proto
    # Only a replay has these, and only the server needs them.
    exclude_types:
      - tickshard.v1.Admission
      - tickshard.v1.ArenaTick
      - tickshard.v1.BackendCall
      - tickshard.v1.BackendFailure
      - tickshard.v1.BackendInput
      - tickshard.v1.BackendOutcome
      - tickshard.v1.CampRecord
      - tickshard.v1.CheckFindings
      - tickshard.v1.Decision
      - tickshard.v1.Deliveries
      - tickshard.v1.Departure
      - tickshard.v1.DesyncRecord
      - tickshard.v1.LinkedClient
      - tickshard.v1.MapName
      - tickshard.v1.MapPiece
      - tickshard.v1.RefereeName
      - tickshard.v1.RoomNote
      - tickshard.v1.ScriptBundle
      - tickshard.v1.ScriptModule
      - tickshard.v1.ScriptName
      - tickshard.v1.ScriptPiece
plugins:
  - local: protoc-gen-ts_proto
    out: src/generated
    opt:
      # A bundler can then drop each encoder and decoder that is not used.
      - outputStandaloneFunctions=true
      - forceLong=bigint,oneof=unions-value,useMapType=true,enumsAsLiterals=true,removeEnumPrefix=true,unrecognizedEnum=false
      - outputJsonMethods=false,outputPartialMethods=false,exportCommonSymbols=false,importSuffix=.js,env=browser,initializeFieldsAsUndefined=false
