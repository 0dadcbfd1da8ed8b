package opkit

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"

	"github.com/hashicorp/go-hclog"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/plugin/logging"
	"github.com/opkit/opkit/kernelapi"
)

// maxThreads is far above any machine's core count, and keeps a typo harmless.
const maxThreads = 4096

// Option configures Open.
type Option func(*config)

type config struct {
	threads      int
	memoryBudget int
	seed         uint64
	log          hclog.Logger
	hook         func(CallInfo)
	linked       []kernelapi.Backend
	services     []Service
	plugins      pluginConfig
}

func newConfig(options []Option) (config, error) {
	c := config{seed: rand.Uint64(), log: logging.FromEnvironment()}
	for _, option := range options {
		if option != nil {
			option(&c)
		}
	}
	switch {
	case c.threads < 0 || c.threads > maxThreads:
		return c, fmt.Errorf("%w: %d threads; want 1 to %d, or 0 for the default", attr.ErrInvalid, c.threads, maxThreads)
	case c.memoryBudget < 0:
		return c, fmt.Errorf("%w: a memory budget of %d bytes; want a positive one, or 0 for the default", attr.ErrInvalid, c.memoryBudget)
	case c.threads == 0:
		c.threads = runtime.GOMAXPROCS(0)
	}
	return c, c.plugins.complete()
}

// WithThreads sets the thread budget. The default is GOMAXPROCS, which respects
// a container's CPU limit.
func WithThreads(n int) Option { return func(c *config) { c.threads = n } }

// WithMemoryBudget limits the bytes that tensors may hold at once. Past it,
// calls fail with a *BudgetError. The default is half the memory of the machine
// or the container.
func WithMemoryBudget(bytes int) Option { return func(c *config) { c.memoryBudget = bytes } }

// WithSeed seeds the generator that random ops use when their own seed is 0.
func WithSeed(seed uint64) Option { return func(c *config) { c.seed = seed } }

// WithLogger receives the logs of the host and its plugins. By default there
// are none, unless OPKIT_LOG names a level, such as debug.
func WithLogger(logger *slog.Logger) Option {
	return func(c *config) { c.log = logging.FromSlog(logger) }
}

// WithCallHook has hook called after every kernel call, on the caller's goroutine.
func WithCallHook(hook func(CallInfo)) Option { return func(c *config) { c.hook = hook } }

// WithBackend links a backend into the host, where it needs no process. It is
// also how a host program registers ops of its own.
func WithBackend(backend kernelapi.Backend) Option {
	return func(c *config) { c.linked = append(c.linked, backend) }
}

// WithService adds ops that run in the host, such as those of package p2p.
func WithService(service Service) Option {
	return func(c *config) { c.services = append(c.services, service) }
}
