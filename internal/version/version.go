// Package version names this build.
package version

// Number is the release. A packager may set it with -ldflags -X.
var Number = "0.1.0"

// Nomad is the release of Nomad whose files and API Drover follows. Nodes report it
// as nomad.version, on which jobs written for Nomad have constraints.
const Nomad = "1.11.3"
