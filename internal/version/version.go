// Package version names this build.
package version

// Number is the release. A packager may set it with -ldflags -X.
var Number = "0.1.0"
