# A bundler keeps or drops a message's codec as a whole, and a client only reads or only writes most
# messages. So the decoders and the encoders are generated apart.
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
plugins:
  - local: protoc-gen-ts_proto
    out: src/generated
    opt:
      - outputEncodeMethods=decode-only
      - &types forceLong=bigint,oneof=unions-value,useMapType=true,enumsAsLiterals=true,removeEnumPrefix=true,unrecognizedEnum=false
      - &output outputJsonMethods=false,outputPartialMethods=false,exportCommonSymbols=false,importSuffix=.js,env=browser
  - local: protoc-gen-ts_proto
    out: src/generated/encoders
    opt:
      - outputEncodeMethods=encode-only
      - *types
      - *output
