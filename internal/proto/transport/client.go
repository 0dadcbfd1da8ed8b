// Package transport is the host's end of the protocol: an engine.Runner whose
// kernels run in a plugin.
//
//	client, err := transport.New(config)
//	process, err := launch.Start(ctx, launch.Spec{Path: path, Files: client.Files()})
//	err = client.Connect(ctx, process) // then check client.Description().Features
//	err = client.Start(ctx)
//	...
//	process.Stop()
//	client.Close()
package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/internal/memory/shm"
	"github.com/opkit/opkit/internal/proto/handshake"
	"github.com/opkit/opkit/internal/proto/mailbox"
	"github.com/opkit/opkit/internal/proto/wire"
	"github.com/opkit/opkit/internal/proto/wire/pb"
)

// DefaultGrace is the Grace of a Config that has none.
const DefaultGrace = 2 * time.Second

// Config says how to talk to a plugin.
type Config struct {
	// Arena holds the tensors. If it is nil or private, the level is Inline. A
	// request with a tensor that lies elsewhere travels inline at any level.
	Arena   *shm.Region
	Level   Level // unless Auto, a plugin that cannot use this level fails to Start
	Threads int   // the plugin's budget; GOMAXPROCS if 0
	// Grace is how long a plugin may keep an abandoned call before it is
	// killed. If negative, as for a plugin under a debugger, it never is.
	Grace time.Duration
}

// Process is a running plugin, such as a *launch.Process.
type Process interface {
	Conn() *grpc.ClientConn
	Exited() <-chan struct{} // closed once it can no longer write to the arena
	Kill()
}

// Client talks to one plugin process. After Start it is safe for concurrent use.
type Client struct {
	config      Config
	offered     []pb.Level
	mailboxFile *shm.Region

	process     Process
	rpc         pb.BackendServiceClient
	description engine.Description
	level       Level
	arena       wire.Memory
	mailbox     *mailbox.Client
	mailsRoom   bool // the plugin reads a Request's Room in the mailbox
	keeps       bool // the plugin keeps the constants of inline runs
	gate        *workers.Gate

	kept sync.Map // its keys are the constants that the plugin is thought to have a copy of

	life       context.Context // of calls to the plugin; it ends when that dies, or at Close
	end        context.CancelFunc
	killReason atomic.Pointer[error]
	lastID     atomic.Uint64
	buffers    sync.Pool // of *[]byte
	abandoned  sync.Map  // its keys are the Done channels of abandoned calls that the plugin still has
	close      func() error
}

// New makes what must exist before the plugin is launched. Close the Client in any case.
func New(config Config) (*Client, error) {
	config.Grace = cmp.Or(config.Grace, DefaultGrace)
	if config.Threads <= 0 {
		config.Threads = runtime.GOMAXPROCS(0)
	}
	c := &Client{config: config}
	c.life, c.end = context.WithCancel(context.Background())
	c.buffers.New = func() any { return new([]byte) }
	c.close = sync.OnceValue(c.release)

	shared := config.Arena != nil && config.Arena.File() != nil
	wanted := func(level Level) bool { return config.Level == Auto || config.Level == level }
	if shared && mailbox.Supported && wanted(Mailbox) {
		// Without the file, the next level serves.
		if c.mailboxFile, _ = shm.Create(mailbox.Size); c.mailboxFile != nil && c.mailboxFile.File() != nil {
			c.offered = append(c.offered, pb.Level_LEVEL_MAILBOX)
		}
	}
	if shared && wanted(Shared) {
		c.offered = append(c.offered, pb.Level_LEVEL_SHARED)
	}
	if wanted(Inline) {
		c.offered = append(c.offered, pb.Level_LEVEL_INLINE)
	}
	if len(c.offered) == 0 {
		return nil, errors.Join(fmt.Errorf("the %v transport level is not available on this system", config.Level), c.Close())
	}
	return c, nil
}

// Files returns the files that the plugin must inherit. They stay the Client's.
func (c *Client) Files() map[string]*os.File {
	files := map[string]*os.File{}
	if c.offered[0] != pb.Level_LEVEL_INLINE {
		files[handshake.Arena] = c.config.Arena.File()
	}
	if c.offered[0] == pb.Level_LEVEL_MAILBOX {
		files[handshake.Mailbox] = c.mailboxFile.File()
	}
	return files
}

// Connect asks the plugin to describe itself, and checks the answer.
func (c *Client) Connect(ctx context.Context, process Process) error {
	c.process, c.rpc = process, pb.NewBackendServiceClient(process.Conn())
	go func() {
		select {
		case <-process.Exited():
			c.end()
		case <-c.life.Done():
		}
	}()
	m, err := c.rpc.Describe(ctx, &pb.DescribeRequest{})
	if err != nil {
		return fmt.Errorf("it did not describe itself: %w", plainError(ctx, err))
	}
	if c.description, err = wire.DecodeDescription(m, &inferrer{client: c}); err != nil {
		return fmt.Errorf("its description is invalid: %w", err)
	}
	return nil
}

// Description describes the backend, after Connect. The Infer functions of its
// ops call the plugin, after Start; once that is dead they give an *engine.LostError.
func (c *Client) Description() engine.Description { return c.description }

// Start settles the level and lets the backend set itself up. In the Description, it
// marks the kernels that are withdrawn, and raises each MinWork to suit the level.
func (c *Client) Start(ctx context.Context) error {
	m, err := c.rpc.Start(ctx, &pb.StartRequest{Levels: c.offered, Threads: int32(c.config.Threads), MailboxVersion: mailbox.Version})
	if err != nil {
		return fmt.Errorf("it did not start: %w", plainError(ctx, err))
	}
	if !slices.Contains(c.offered, m.GetLevel()) {
		return fmt.Errorf("it chose the transport level %v; want one of %v", m.GetLevel(), c.offered)
	}
	if c.level = Level(m.GetLevel()); c.level != Inline {
		c.arena = c.config.Arena.Bytes()
	}
	if err := wire.DecodeWithdrawals(m.GetWithdrawn(), c.description.Kernels); err != nil {
		return err
	}
	if err := c.description.WithdrawUnsupported(); err != nil {
		return err
	}
	raiseMinWork(c.description.Kernels, c.assumedLevel(m), c.level, c.config.Threads)
	c.keeps, c.mailsRoom, c.gate = m.GetKeepsConstants(), m.GetMailboxRevision() >= 1, c.newGate()
	if c.level == Mailbox {
		c.mailbox, err = mailbox.NewClient(c.mailboxFile.Bytes(), c.config.Threads, peer{c})
	}
	return err
}

// newGate lets a few more calls through than the plugin has threads, so that those never wait for the host.
func (c *Client) newGate() *workers.Gate {
	if c.level == Mailbox {
		// Calls of one size must leave some of the mailbox's slots to the others.
		return workers.NewGate(min(c.config.Threads, mailbox.LongSlots-16), 12)
	}
	return workers.NewGate(c.config.Threads, 4)
}

// peer is the plugin as its mailbox sees it.
type peer struct{ client *Client }

func (p peer) Exited() <-chan struct{} { return p.client.process.Exited() }
func (p peer) Kill(reason error)       { p.client.kill(reason) }

// Level is the level in use, after Start.
func (c *Client) Level() Level { return c.level }

// Forget implements engine.Runner. It does not wait for the plugin.
func (c *Client) Forget(constants []uint64) {
	request := &pb.ForgetRequest{Constants: slices.Clone(constants)}
	go func() {
		// An abandoned call could pack the constants again, and nobody would ask twice.
		for done := range c.abandoned.Range {
			<-done.(<-chan struct{})
		}
		for _, constant := range request.GetConstants() {
			c.kept.Delete(constant)
		}
		_, _ = c.rpc.Forget(c.life, request) // The call is optional.
	}()
}

// Close releases what the Client holds. A plugin that still has calls is killed.
func (c *Client) Close() error { return c.close() }

func (c *Client) release() error {
	c.end()
	if c.mailbox != nil {
		c.mailbox.Close()
	}
	if c.mailboxFile != nil {
		return c.mailboxFile.Close()
	}
	return nil
}

// plainError turns a gRPC error, whose text may be the plugin's, into one that is safe to show.
func plainError(ctx context.Context, err error) error {
	if deadline, limited := ctx.Deadline(); limited && !time.Now().Before(deadline) {
		<-ctx.Done() // gRPC, or the plugin, may notice first
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return errors.New(wire.Plain(status.Convert(err).Message()))
}
