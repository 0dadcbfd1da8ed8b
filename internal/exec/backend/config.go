package backend

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/opkit/opkit/attr"
	"github.com/opkit/opkit/internal/plugin/discover"
	"github.com/opkit/opkit/internal/plugin/logging"
	"github.com/opkit/opkit/internal/plugin/supervise"
	"github.com/opkit/opkit/kernelapi"
)

const (
	// maxThreads is far above any machine's core count, and keeps a typo harmless.
	maxThreads          = 4096
	defaultStartTimeout = 10 * time.Second
	defaultFreezeAfter  = 2 * time.Second
	defaultGrace        = 2 * time.Second
)

// Config is what a host's author has chosen. Zero values mean the defaults.
type Config struct {
	supervise.Settings
	Threads      int
	Log          hclog.Logger
	Linked       []kernelapi.Backend
	FoldersGiven bool
	TrialGiven   bool
	Sums         []string // nil allows any
	Accelerated  bool
	Priorities   map[string]int
	Precision    attr.DataType // the least that is allowed

	// Notices takes the few warnings that even a host with no Log should give.
	Notices       hclog.Logger
	NoSlowWarning bool
}

// complete checks c, and fills in the rest from the environment and the defaults.
func (c *Config) complete() (err error) {
	if c.Threads < 0 || c.Threads > maxThreads {
		return fmt.Errorf("%w: %d threads; want 1 to %d, or 0 for the default", attr.ErrInvalid, c.Threads, maxThreads)
	}
	if shortest := min(c.StartTimeout, c.FreezeAfter, c.Grace); shortest < 0 {
		return fmt.Errorf("%w: a timeout of %v; want a positive one, or 0 for the default", attr.ErrInvalid, shortest)
	}
	for _, pair := range c.Env {
		if strings.Index(pair, "=") < 1 {
			return fmt.Errorf("%w: the plugin environment has %q; want NAME=VALUE", attr.ErrInvalid, pair)
		}
	}
	if c.Sums != nil {
		if c.Policy.Sums, err = discover.ParseSums(c.Sums); err != nil {
			return fmt.Errorf("%w: %w", attr.ErrInvalid, err)
		}
	}
	c.Transport = cmp.Or(c.Transport, os.Getenv("OPKIT_TRANSPORT"))
	if err := supervise.CheckTransport(c.Transport); err != nil {
		return fmt.Errorf("%w: OPKIT_TRANSPORT or WithTransport: %w", attr.ErrInvalid, err)
	}
	if err := c.completePrecision(); err != nil {
		return err
	}
	if err := c.completeTrial(); err != nil {
		return err
	}
	c.Threads = cmp.Or(c.Threads, runtime.GOMAXPROCS(0))
	c.StartTimeout = cmp.Or(c.StartTimeout, defaultStartTimeout)
	c.FreezeAfter = cmp.Or(c.FreezeAfter, defaultFreezeAfter)
	c.Grace = cmp.Or(c.Grace, defaultGrace)
	if c.Notices = c.Log; c.Log == nil {
		c.Log, c.Notices = logging.FromEnvironment(), logging.ForNotices()
	}
	if !supervise.Enabled && len(c.Folders) > 0 {
		return fmt.Errorf("%w: WithBackendFolders: %w", attr.ErrInvalid, supervise.ErrDisabled)
	} else if supervise.Enabled && !c.FoldersGiven {
		c.Folders = discover.DefaultFolders()
	}
	c.Launcher = strings.Fields(os.Getenv("OPKIT_LAUNCHER"))
	c.Policy.Launcher, c.Policy.Cache = len(c.Launcher) > 0, discover.DefaultCache()
	c.Policy.Trusted = append(c.Policy.Trusted, discover.TrustedFolders()...)
	return nil
}

func (c *Config) completeTrial() (err error) {
	if text := os.Getenv("OPKIT_TRIAL"); !c.TrialGiven && text != "" {
		if c.TrialCalls, err = strconv.Atoi(text); err != nil || c.TrialCalls < 0 {
			return fmt.Errorf("%w: OPKIT_TRIAL is %.40q; want a number of calls, or 0 for no trials", attr.ErrInvalid, text)
		}
	}
	if c.TrialCalls < 0 {
		return fmt.Errorf("%w: a trial of %d calls; want a positive number, or 0 for no trials", attr.ErrInvalid, c.TrialCalls)
	}
	return nil
}

func (c *Config) completePrecision() (err error) {
	if c.Precision != 0 {
		if _, err = ParsePrecision(c.Precision.String()); err != nil {
			return fmt.Errorf("%w: WithPrecision: %w", attr.ErrInvalid, err)
		}
	} else if c.Precision, err = ParsePrecision(cmp.Or(os.Getenv("OPKIT_PRECISION"), attr.Float32.String())); err != nil {
		return fmt.Errorf("%w: OPKIT_PRECISION: %w", attr.ErrInvalid, err)
	}
	return nil
}

// ParsePrecision reads the name of a precision that a host can allow.
func ParsePrecision(name string) (attr.DataType, error) {
	if dtype, err := attr.ParseDataType(name); err == nil && (dtype == attr.BFloat16 || dtype == attr.Float32) {
		return dtype, nil
	}
	return 0, fmt.Errorf("%.40q is not a precision; want bfloat16, or float32 for no reduction", name)
}
