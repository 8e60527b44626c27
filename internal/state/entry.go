package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"

	"drover/internal/model"
	"drover/internal/pack"
)

// A log entry is its format's version, the command's kind, the leader's time as
// eight big-endian bytes, and the command in msgpack.
const (
	entryFormat = 1
	entryHeader = 10
)

// MaxEntry is the largest entry that is written. It is far below what the log could write but not read back.
const MaxEntry = 16 << 20

// Command is one change to the state.
type Command interface{ apply(*db) error }

// commands is indexed by kind. Logs store the numbers, so none is ever reused.
var commands = [...]reflect.Type{
	1:  reflect.TypeFor[SetAuthority](),
	2:  reflect.TypeFor[BootstrapACL](),
	3:  reflect.TypeFor[PutNamespace](),
	4:  reflect.TypeFor[DeleteNamespace](),
	5:  reflect.TypeFor[PutPool](),
	6:  reflect.TypeFor[DeletePool](),
	7:  reflect.TypeFor[AddJoinToken](),
	8:  reflect.TypeFor[RevokeJoinToken](),
	9:  reflect.TypeFor[Enrol](),
	10: reflect.TypeFor[RenewCredential](),
	11: reflect.TypeFor[RegisterNode](),
	12: reflect.TypeFor[SilenceNodes](),
	13: reflect.TypeFor[SetEligibility](),
	14: reflect.TypeFor[SetDrain](),
	15: reflect.TypeFor[PurgeNode](),
	16: reflect.TypeFor[RegisterJob](),
	17: reflect.TypeFor[StopJob](),
	18: reflect.TypeFor[StopAlloc](),
	19: reflect.TypeFor[Plan](),
	20: reflect.TypeFor[ReportAllocs](),
	21: reflect.TypeFor[Collect](),
	22: reflect.TypeFor[MoveNamespace](),
	23: reflect.TypeFor[Unalias](),
	24: reflect.TypeFor[PutACL](),
	25: reflect.TypeFor[DeleteACL](),
	26: reflect.TypeFor[PromoteDeployment](),
	27: reflect.TypeFor[FailDeployment](),
	28: reflect.TypeFor[PauseDeployment](),
	29: reflect.TypeFor[SetAllocHealth](),
	30: reflect.TypeFor[PutVariable](),
	31: reflect.TypeFor[DeleteVariable](),
	32: reflect.TypeFor[ReleaseLock](),
	33: reflect.TypeFor[AddRootKey](),
	34: reflect.TypeFor[ActivateRootKey](),
	35: reflect.TypeFor[Reseal](),
	36: reflect.TypeFor[DeleteRootKey](),
	37: reflect.TypeFor[LaunchPeriodic](),
	38: reflect.TypeFor[ForcePeriodic](),
	39: reflect.TypeFor[DispatchJob](),
	40: reflect.TypeFor[ScaleJob](),
	41: reflect.TypeFor[EvaluateJob](),
	42: reflect.TypeFor[MarkStable](),
	43: reflect.TypeFor[TagVersion](),
	44: reflect.TypeFor[UntagVersion](),
	45: reflect.TypeFor[SetSchedulerConfig](),
	46: reflect.TypeFor[SettleUsage](),
	47: reflect.TypeFor[DeleteEvals](),
	48: reflect.TypeFor[EvaluateNode](),
	49: reflect.TypeFor[SetAutopilot](),
	50: reflect.TypeFor[DeleteService](),

	56: reflect.TypeFor[StartOperation](),
	57: reflect.TypeFor[CancelOperation](),
	58: reflect.TypeFor[ReportOperation](),
	59: reflect.TypeFor[StepMachines](),

	66: reflect.TypeFor[TakeNodes](),
	67: reflect.TypeFor[ReturnNodes](),
	68: reflect.TypeFor[MoveNode](),
	69: reflect.TypeFor[GrantDriverTurn](),
	70: reflect.TypeFor[RetirePool](),

	73: reflect.TypeFor[RememberShape](),
}

// Encode returns the log entry for a command, yet to be stamped.
func Encode(command Command) []byte {
	wanted := reflect.TypeOf(command).Elem()
	for kind, t := range commands {
		if t == wanted {
			entry := make([]byte, entryHeader)
			entry[0], entry[1] = entryFormat, byte(kind)
			return appendCommand(entry, command)
		}
	}
	panic(fmt.Sprintf("%v has no kind", wanted))
}

func appendCommand(entry []byte, command Command) []byte {
	switch command := command.(type) {
	case *RegisterJob:
		return pack.AppendGenerated(entry, command)
	case *Plan:
		return pack.AppendGenerated(entry, command)
	}
	return pack.Append(entry, command)
}

// Stamp sets the time at which an entry takes effect. The state's time never
// goes back, whatever the leaders' clocks say.
func Stamp(entry []byte, now model.Time) { binary.BigEndian.PutUint64(entry[2:], uint64(now)) }

func stampOf(entry []byte) model.Time { return model.Time(binary.BigEndian.Uint64(entry[2:])) }

func decode(entry []byte) (Command, error) {
	if len(entry) < entryHeader {
		return nil, errors.New("it is cut short")
	}
	format, kind := entry[0], int(entry[1])
	if format != entryFormat || kind >= len(commands) || commands[kind] == nil {
		return nil, fmt.Errorf("format %d, kind %d is from a newer Drover: upgrade this server", format, kind)
	}
	command := reflect.New(commands[kind]).Interface().(Command)
	return command, pack.UnmarshalExact(entry[entryHeader:], command)
}

// UnreadableError is a log entry that this build cannot apply. A server that
// went on past it would differ from its peers.
type UnreadableError struct {
	Index uint64
	Cause error
}

func (e UnreadableError) Error() string {
	return fmt.Sprintf("cannot read log entry %d: %v", e.Index, e.Cause)
}
