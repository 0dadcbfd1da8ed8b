package opkit

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/opkit/opkit/internal/plugin/discover"
	"github.com/opkit/opkit/internal/plugin/launch"
	"github.com/opkit/opkit/internal/plugin/supervise"
	"github.com/opkit/opkit/internal/proto/transport"
)

const (
	defaultFreezeAfter = 2 * time.Second
	defaultGrace       = 2 * time.Second
)

type pluginConfig struct {
	supervise.Settings
	foldersGiven bool
	sums         []string // nil allows any
	transport    string
	accelerated  bool
	priorities   map[string]int
}

// complete checks the options, and fills in the rest from the environment and the defaults.
func (c *pluginConfig) complete() (err error) {
	if shortest := min(c.StartTimeout, c.FreezeAfter, c.Grace); shortest < 0 {
		return fmt.Errorf("%w: a timeout of %v; want a positive one, or 0 for the default", ErrInvalid, shortest)
	}
	c.StartTimeout = cmp.Or(c.StartTimeout, launch.DefaultTimeout)
	c.FreezeAfter = cmp.Or(c.FreezeAfter, defaultFreezeAfter)
	c.Grace = cmp.Or(c.Grace, defaultGrace)
	for _, pair := range c.Env {
		if strings.Index(pair, "=") < 1 {
			return fmt.Errorf("%w: the plugin environment has %q; want NAME=VALUE", ErrInvalid, pair)
		}
	}
	if c.sums != nil {
		if c.Policy.Sums, err = discover.ParseSums(c.sums); err != nil {
			return fmt.Errorf("%w: %w", ErrInvalid, err)
		}
	}
	if c.Transport, err = transport.ParseLevel(cmp.Or(c.transport, os.Getenv("OPKIT_TRANSPORT"))); err != nil {
		return fmt.Errorf("%w: OPKIT_TRANSPORT or WithTransport: %w", ErrInvalid, err)
	}
	if !c.foldersGiven {
		c.Folders = discover.DefaultFolders()
	}
	c.Launcher = strings.Fields(os.Getenv("OPKIT_LAUNCHER"))
	c.Policy.Launcher, c.Policy.Cache = len(c.Launcher) > 0, discover.DefaultCache()
	return nil
}

// WithBackendFolders sets the folders that are searched and watched for backends, best first, in place of
// OPKIT_BACKEND_PATH and the defaults. With none, plugins come only from Load.
func WithBackendFolders(folders ...string) Option {
	return func(c *config) { c.plugins.Folders, c.plugins.foldersGiven = discover.Clean(folders), true }
}

// WithAcceleration makes Open fail, with each backend's reason, unless one of kernelapi.PriorityVector or above is
// ready.
func WithAcceleration() Option { return func(c *config) { c.plugins.accelerated = true } }

// WithPriority overrides the priority that the named backend declares.
func WithPriority(backend string, priority int) Option {
	return func(c *config) {
		if c.plugins.priorities == nil {
			c.plugins.priorities = map[string]int{}
		}
		c.plugins.priorities[backend] = priority
	}
}

// WithAllowedSums lets only files with these SHA-256 sums load. Each is in hexadecimal, alone or as a line of
// sha256sum's output. With none, nothing loads.
func WithAllowedSums(sums ...string) Option {
	return func(c *config) { c.plugins.sums = append(append([]string{}, c.plugins.sums...), sums...) }
}

// WithPluginEnv adds NAME=VALUE pairs to the few variables that plugins inherit.
func WithPluginEnv(pairs ...string) Option {
	return func(c *config) { c.plugins.Env = slices.Concat(c.plugins.Env, pairs) }
}

// WithTransport forces the level "inline", "shared" or "mailbox", in place of OPKIT_TRANSPORT.
func WithTransport(level string) Option { return func(c *config) { c.plugins.transport = level } }

// WithoutWatching ignores changes to backend files after Open, until Load or Reload.
func WithoutWatching() Option { return func(c *config) { c.plugins.NoWatch = true } }

// WithoutQuickCheck lets a backend that is loaded after Open serve without first being compared with builtin. It is
// for testing backends that may be wrong.
func WithoutQuickCheck() Option { return func(c *config) { c.plugins.NoCheck = true } }

// WithStartTimeout sets how long a plugin may take over each step of starting. The default is 10 s.
func WithStartTimeout(limit time.Duration) Option {
	return func(c *config) { c.plugins.StartTimeout = limit }
}

// WithFreezeTimeout sets how long a plugin may leave a health check unanswered before it is killed and its calls are
// repeated elsewhere. The default is 2 s.
func WithFreezeTimeout(limit time.Duration) Option {
	return func(c *config) { c.plugins.FreezeAfter = limit }
}

// WithGracePeriod sets how long a plugin may go on with a call whose context has ended before it is killed. The
// default is 2 s.
func WithGracePeriod(limit time.Duration) Option { return func(c *config) { c.plugins.Grace = limit } }
