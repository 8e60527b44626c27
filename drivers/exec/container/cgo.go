//go:build cgo

package container

// Its constructor runs before Go does in every start of the binary, and returns
// at once unless libcontainer's variables are in the environment.
import _ "github.com/opencontainers/runc/libcontainer/nsenter"

// Supported says whether this build can enter namespaces.
const Supported = true
