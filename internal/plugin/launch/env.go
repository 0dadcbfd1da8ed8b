package launch

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/opkit/opkit/internal/proto/handshake"
)

// Environment returns a plugin's environment. The host's may hold secrets, and go-plugin settings meant for the host
// itself, so only what a program needs to start is inherited.
func (spec Spec) Environment() []string {
	origin := cmp.Or(spec.Origin, filepath.Dir(spec.Path))
	var env []string
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); inherited(strings.ToUpper(name)) {
			env = append(env, pair)
		}
	}
	env = append(env,
		handshake.EnvLog+"="+spec.Logger.GetLevel().String(),
		handshake.EnvOrigin+"="+origin)
	if env = append(env, spec.Env...); runtime.GOOS == "windows" {
		env = append(env, pathStartingWith(origin, env))
	}
	return env
}

// pathStartingWith returns a setting of PATH by which a private copy finds the DLLs beside its original.
func pathStartingWith(folder string, env []string) string {
	for _, pair := range slices.Backward(env) {
		if name, list, _ := strings.Cut(pair, "="); strings.EqualFold(name, "PATH") {
			return "PATH=" + folder + ";" + list
		}
	}
	return "PATH=" + folder
}

func inherited(name string) bool {
	switch name {
	case "PATH", "HOME", "TMPDIR",
		"LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH", "QEMU_LD_PREFIX",
		"PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV",
		"SYSTEMROOT", "USERPROFILE", "TEMP", "TMP", "PATHEXT":
		return true
	case "OPKIT_ADMIN": // the host's own
		return false
	}
	return strings.HasPrefix(name, "OPKIT_") && !strings.HasPrefix(name, handshake.EnvFilePrefix)
}
