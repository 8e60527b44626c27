package state

import "reflect"

var jobCommands = map[byte]reflect.Type{}
