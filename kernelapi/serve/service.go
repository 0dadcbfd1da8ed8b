package serve

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/internal/memory/shm"
	"github.com/opkit/opkit/internal/proto/handshake"
	"github.com/opkit/opkit/internal/proto/mailbox"
	"github.com/opkit/opkit/internal/proto/wire"
	"github.com/opkit/opkit/internal/proto/wire/pb"
	"github.com/opkit/opkit/kernelapi"
)

// spareProcs are for health checks and relief, while every worker is busy.
const spareProcs = 2

// service is the plugin's end of the protocol.
type service struct {
	pb.UnimplementedBackendServiceServer
	engine      *engine.Engine
	description engine.Description
	cancels     sync.Map // from a run's id to its context.CancelFunc
	garbage     garbage

	mu      sync.RWMutex // held for reading by each run that comes through gRPC
	level   pb.Level     // set once the backend has started
	arena   wire.Memory
	mailbox *mailbox.Server
}

func newService(backend kernelapi.Backend) (*service, error) {
	e, err := engine.New(backend, nil)
	if err != nil {
		return nil, err
	}
	return &service{engine: e, description: e.Description()}, nil
}

func (s *service) Describe(context.Context, *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	return wire.EncodeDescription(s.description)
}

func (s *service) Start(ctx context.Context, m *pb.StartRequest) (*pb.StartResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.level != pb.Level_LEVEL_UNSPECIFIED {
		// Under a debugger one host follows another, and numbers its constants afresh.
		s.engine.ForgetAll()
		return s.started(), nil
	}
	level, err := s.choose(m)
	if err != nil {
		return nil, err
	}
	if err := s.engine.Start(ctx); err != nil {
		return nil, err
	}
	if s.level = level; s.mailbox != nil {
		runtime.GOMAXPROCS(s.mailbox.Pool().Threads() + spareProcs)
		s.mailbox.Start(pinning())
	}
	return s.started(), nil
}

func (s *service) started() *pb.StartResponse {
	return &pb.StartResponse{
		Level: s.level, Withdrawn: wire.EncodeWithdrawals(s.description.Kernels),
		KeepsConstants: true, MinWorkLevel: pb.Level_LEVEL_MAILBOX, MailboxRevision: mailbox.Revision,
	}
}

// pinning lets only the bundled backends run kernels on pinned threads. Any other's
// may start threads, as C libraries do, which would all be held to one core.
func pinning() mailbox.Pinning {
	if build, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(build.Path, "github.com/opkit/opkit/cmd/") {
		return mailbox.Always
	}
	return mailbox.WhileAsleep
}

// choose sets up the first level on offer that works.
func (s *service) choose(m *pb.StartRequest) (pb.Level, error) {
	reasons := []error{errors.New("no transport level on offer can be used")}
	for _, level := range m.GetLevels() {
		err := s.setUp(level, max(int(m.GetThreads()), 1), m.GetMailboxVersion())
		if err == nil {
			return level, nil
		}
		reasons = append(reasons, fmt.Errorf("%v: %w", level, err))
	}
	return 0, errors.Join(reasons...)
}

func (s *service) setUp(level pb.Level, threads int, mailboxVersion uint32) (err error) {
	if level != pb.Level_LEVEL_INLINE && s.arena == nil {
		if s.arena, err = mapInherited(handshake.Arena); err != nil {
			return err
		}
	}
	switch {
	case level == pb.Level_LEVEL_INLINE || level == pb.Level_LEVEL_SHARED:
		s.engine.SetPool(workers.New(threads))
		return nil
	case level != pb.Level_LEVEL_MAILBOX || !mailbox.Supported:
		return errors.ErrUnsupported
	case mailboxVersion != mailbox.Version:
		return fmt.Errorf("the host has version %d of the mailbox, and the backend %d", mailboxVersion, mailbox.Version)
	}
	memory, err := mapInherited(handshake.Mailbox)
	if err != nil {
		return err
	}
	if s.mailbox, err = mailbox.NewServer(memory, threads, s.newHandler); err == nil {
		s.engine.SetPool(s.mailbox.Pool())
	}
	return err
}

// mapInherited maps a file for as long as the process lives.
func mapInherited(name string) ([]byte, error) {
	file := handshake.Inherited(name)
	if file == nil {
		return nil, fmt.Errorf("%s names no inherited file", handshake.FileVariable(name))
	}
	region, err := shm.Map(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return region.Bytes(), nil
}

func (s *service) Infer(_ context.Context, m *pb.InferRequest) (*pb.InferResponse, error) {
	for i := range s.description.Ops {
		if op := &s.description.Ops[i].Op; op.Name == m.GetOp() {
			return wire.AnswerInfer(op, m), nil
		}
	}
	return nil, invalid(fmt.Errorf("the backend defines no op %q", m.GetOp()))
}

// close waits for the last call, and closes a backend that has started.
func (s *service) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.level == pb.Level_LEVEL_UNSPECIFIED {
		return nil
	}
	if s.level = pb.Level_LEVEL_UNSPECIFIED; s.mailbox != nil {
		s.mailbox.Stop()
	}
	return s.engine.Close()
}
