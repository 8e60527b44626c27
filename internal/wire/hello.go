package wire

import (
	"bytes"
	"fmt"

	"drover/internal/model"
	"drover/internal/pack"
)

// MaxHello bounds a node's description, which every server keeps in memory.
const MaxHello = 256 << 10

// CheckInfo fails if the leader would not read a Hello with this description. It
// hangs up on one unread, so only the node can say what is wrong.
func CheckInfo(info *model.NodeInfo) error {
	var frame bytes.Buffer
	if err := pack.WriteFrame(&frame, &Hello{Info: info}); err != nil {
		return err
	}
	if err := pack.ReadFrame(&frame, new(Hello), MaxHello); err != nil {
		return fmt.Errorf("this node's meta and attributes are more than the servers take: %w", err)
	}
	return nil
}
