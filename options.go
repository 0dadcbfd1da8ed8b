package opkit

import (
	"log/slog"
	"slices"
	"time"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/exec/backend"
	"github.com/opkit/opkit/internal/plugin/discover"
	"github.com/opkit/opkit/internal/plugin/logging"
	"github.com/opkit/opkit/kernelapi"
)

// Option configures Open.
type Option func(*config)

type config struct {
	backend.Config
	memoryBudget int
	seed         uint64
	hook         func(CallInfo)
	services     []Service
	skipped      []string // passes
	recording    string
	admin        *string // nil leaves it to the environment
}

// WithThreads sets the thread budget. The default is GOMAXPROCS, which respects
// a container's CPU limit.
func WithThreads(n int) Option { return func(c *config) { c.Threads = n } }

// WithMemoryBudget limits the bytes that tensors may hold at once. Past it,
// calls fail with a *BudgetError. Packed weights and cached plans use what tensors
// leave of it. The default is half the memory of the machine or the container.
func WithMemoryBudget(bytes int) Option { return func(c *config) { c.memoryBudget = bytes } }

// WithSeed seeds the generator that random ops use when their own seed is 0.
func WithSeed(seed uint64) Option { return func(c *config) { c.seed = seed } }

// WithLogger receives the logs of the host and its plugins. By default there
// are none, unless OPKIT_LOG names a level, such as debug; but see WithoutAccelerationWarning.
func WithLogger(logger *slog.Logger) Option {
	return func(c *config) { c.Log = logging.FromSlog(logger) }
}

// WithCallHook has hook called after every kernel call, on the caller's goroutine.
func WithCallHook(hook func(CallInfo)) Option { return func(c *config) { c.hook = hook } }

// WithRecording has the host note each distinct kernel call in a text file, for opsctl's --calls: its op, shapes,
// attributes and count, but no tensor's elements. It takes the place of OPKIT_RECORD, and "" records nothing.
func WithRecording(path string) Option { return func(c *config) { c.recording = path } }

// WithoutPasses has Programs go without the named rewrites, or "all" of them, in addition to those in
// OPKIT_SKIP_PASSES. They are listed in docs/passes.md.
func WithoutPasses(names ...string) Option {
	return func(c *config) { c.skipped = append(c.skipped, names...) }
}

// WithBackend links a backend into the host, where it needs no process. It is
// also how a host program registers ops of its own. A kernelapi.Bundle links several.
func WithBackend(backend kernelapi.Backend) Option {
	return func(c *config) { c.Linked = append(c.Linked, backend) }
}

// WithService adds ops that run in the host, such as those of package p2p.
func WithService(service Service) Option {
	return func(c *config) { c.services = append(c.services, service) }
}

// WithBackendFolders sets the folders that are searched and watched for backends, best first, in place of
// OPKIT_BACKEND_PATH and the defaults. With none, plugins come only from Load.
func WithBackendFolders(folders ...string) Option {
	return func(c *config) { c.Folders, c.FoldersGiven = discover.Clean(folders), true }
}

// WithTrustedFolders names folders whose permissions are not examined, such as a volume that a container cannot
// change the mode of, in addition to those in OPKIT_TRUSTED_FOLDERS. Whoever can write there can run code as the host.
func WithTrustedFolders(folders ...string) Option {
	return func(c *config) { c.Policy.Trusted = slices.Concat(c.Policy.Trusted, discover.Clean(folders)) }
}

// WithAcceleration makes Open fail, with each backend's reason, unless one of kernelapi.PriorityVector or above is
// ready.
func WithAcceleration() Option { return func(c *config) { c.Accelerated = true } }

// WithoutAccelerationWarning silences the warning that a host gives, once, if it is not Accelerated on a CPU that
// could be. The warning goes to the host's logger, or else to slog's default.
func WithoutAccelerationWarning() Option { return func(c *config) { c.NoSlowWarning = true } }

// WithPriority overrides the priority that the named backend declares.
func WithPriority(backend string, priority int) Option {
	return func(c *config) {
		if c.Priorities == nil {
			c.Priorities = map[string]int{}
		}
		c.Priorities[backend] = priority
	}
}

// WithPrecision allows, given attr.BFloat16, kernels that round their float32 inputs to bfloat16 for speed, within the bound
// that kernelapi.Kernel states. attr.Float32, the default, allows none. It takes the place of OPKIT_PRECISION.
func WithPrecision(least attr.DataType) Option { return func(c *config) { c.Precision = least } }

// WithAllowedSums lets only files with these SHA-256 sums load. Each is in hexadecimal, alone or as a line of
// sha256sum's output. With none, nothing loads.
func WithAllowedSums(sums ...string) Option {
	return func(c *config) { c.Sums = append(append([]string{}, c.Sums...), sums...) }
}

// WithPluginEnv adds NAME=VALUE pairs to the few variables that plugins inherit.
func WithPluginEnv(pairs ...string) Option {
	return func(c *config) { c.Env = slices.Concat(c.Env, pairs) }
}

// WithTransport forces the level "inline", "shared" or "mailbox", in place of OPKIT_TRANSPORT.
func WithTransport(level string) Option { return func(c *config) { c.Transport = level } }

// WithoutWatching ignores changes to backend files after Open, until Load or Reload.
func WithoutWatching() Option { return func(c *config) { c.NoWatch = true } }

// WithoutQuickCheck lets a plugin serve without first being compared with builtin. It is for testing backends that
// may be wrong.
func WithoutQuickCheck() Option { return func(c *config) { c.NoCheck = true } }

// WithTrial has a new or replaced plugin run beside the serving backend, on copies of real calls, and take over only
// when that many have agreed. It takes the place of OPKIT_TRIAL, and 0 turns trials off. See docs/upgrading.md.
func WithTrial(calls int) Option {
	return func(c *config) { c.TrialCalls, c.TrialGiven = calls, true }
}

// WithStartTimeout sets how long a plugin may take over each step of starting. The default is 10 s.
func WithStartTimeout(limit time.Duration) Option {
	return func(c *config) { c.StartTimeout = limit }
}

// WithFreezeTimeout sets how long a plugin may leave a health check unanswered before it is killed and its calls are
// repeated elsewhere. The default is 2 s.
func WithFreezeTimeout(limit time.Duration) Option {
	return func(c *config) { c.FreezeAfter = limit }
}

// WithGracePeriod sets how long a plugin may go on with a call whose context has ended before it is killed. The
// default is 2 s.
func WithGracePeriod(limit time.Duration) Option { return func(c *config) { c.Grace = limit } }

// WithAdmin has the host answer opsctl's --host on a Unix socket at path, which only its user can reach, until Close.
// It takes the place of OPKIT_ADMIN, and "" makes no socket. Open fails if it cannot make the socket, as on Windows.
func WithAdmin(path string) Option { return func(c *config) { c.admin = &path } }
