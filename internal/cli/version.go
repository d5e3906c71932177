package cli

import "runtime/debug"

// release is set by the linker in a release build.
var release string

// version is the release, else what Go stamped on the build: a tag, or a commit and its time.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
