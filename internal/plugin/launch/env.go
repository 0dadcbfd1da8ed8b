package launch

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/opkit/opkit/internal/proto/handshake"
)

// environment returns a plugin's environment. The host's may hold secrets, and go-plugin settings meant for the host
// itself, so only what a program needs to start is inherited.
func environment(spec Spec, host []string) []string {
	var env []string
	for _, pair := range host {
		if name, _, _ := strings.Cut(pair, "="); inherited(strings.ToUpper(name)) {
			env = append(env, pair)
		}
	}
	env = append(env,
		handshake.EnvLog+"="+spec.Logger.GetLevel().String(),
		handshake.EnvOrigin+"="+cmp.Or(spec.Origin, filepath.Dir(spec.Path)))
	return append(env, spec.Env...)
}

func inherited(name string) bool {
	switch name {
	case "PATH", "HOME", "TMPDIR",
		"LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH", "QEMU_LD_PREFIX",
		"PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV",
		"SYSTEMROOT", "USERPROFILE", "TEMP", "TMP", "PATHEXT":
		return true
	}
	return strings.HasPrefix(name, "OPKIT_") && !strings.HasPrefix(name, handshake.EnvFilePrefix)
}
