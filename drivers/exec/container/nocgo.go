//go:build !cgo

package container

// Supported says whether this build can enter namespaces.
const Supported = false
