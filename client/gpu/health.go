package gpu

import "fmt"

// hardwareXIDs are the errors after which a card needs a reset or repair. The others,
// such as 13, 31 and 43, are a program's own, or end only the program that met them.
var hardwareXIDs = map[uint64]string{
	48:  "double-bit ECC error",
	62:  "internal micro-controller halt",
	64:  "failure to remap or retire memory",
	74:  "NVLink error",
	79:  "fallen off the bus",
	95:  "uncontained memory error",
	119: "GSP timeout",
	120: "GSP error",
	140: "unrecovered ECC error",
	143: "initialisation error",
}

// health is the state of a card.
type health struct {
	// These are as of the last scan.
	Lost        bool
	ECCErrors   uint64 // uncorrectable ones, since the card was last reset
	RemapFailed bool
	eccUnread   bool // the card did not tell its ECCErrors

	XID uint64 // the first hardware error since it was last reset or restored
	// What an operator has accepted by restoring it.
	AcceptedECCErrors uint64
	AcceptedRemap     bool
}

// fault says why the card is withdrawn, or returns "".
func (h health) fault() string {
	switch {
	case h.Lost:
		return "it has fallen off the bus, or no longer answers"
	case h.XID != 0:
		return fmt.Sprintf("XID %d: %s", h.XID, hardwareXIDs[h.XID])
	case h.RemapFailed && !h.AcceptedRemap:
		return "row remapping has failed"
	case h.ECCErrors > h.AcceptedECCErrors:
		return "uncorrectable ECC errors"
	}
	return ""
}

// after returns a fresh reading with what still holds of the one before.
func (h health) after(before health) health {
	// A failing card may stop answering, which must not pass for recovery.
	h.RemapFailed, h.AcceptedRemap = h.RemapFailed || before.RemapFailed, before.AcceptedRemap
	if h.eccUnread {
		h.ECCErrors = before.ECCErrors
	}
	if h.ECCErrors < before.ECCErrors { // only a reset lowers the count
		return h
	}
	h.AcceptedECCErrors = before.AcceptedECCErrors
	if backOnBus := before.Lost && before.XID == 79; !backOnBus {
		h.XID = before.XID
	}
	return h
}

func (h *health) accept() {
	h.XID, h.AcceptedECCErrors, h.AcceptedRemap = 0, h.ECCErrors, h.RemapFailed
}
