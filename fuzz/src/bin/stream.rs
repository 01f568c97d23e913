#![cfg_attr(fuzzing, no_main)]

tickshard_fuzz::target!(stream);
