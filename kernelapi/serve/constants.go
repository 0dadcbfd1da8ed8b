package serve

import (
	"context"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/proto/wire"
	"github.com/opkit/opkit/internal/proto/wire/pb"
)

// keep copies constants out of an inline run's buffer, so that the host need not send them again.
func (s *service) keep(request *engine.Request, buffer wire.Memory, constants []*pb.Constant) error {
	for _, c := range constants {
		data, err := buffer.Slice(c.GetElements().GetOffset(), c.GetElements().GetSize())
		if err != nil {
			return err
		}
		s.engine.Keep(request, c.GetConstant(), func() []byte { return append(wire.Aligned(len(data))[:0], data...) })
	}
	return nil
}

func (s *service) Forget(_ context.Context, m *pb.ForgetRequest) (*pb.ForgetResponse, error) {
	s.garbage.add(s.engine.Drop(m.GetConstants()))
	s.garbage.collect()
	return &pb.ForgetResponse{}, nil
}

// garbage counts the bytes that the host takes for free. A plugin allocates so
// little that, left to itself, it would hold them for minutes.
type garbage struct {
	size       atomic.Int64
	collecting sync.Mutex
}

func (g *garbage) add(size int) { g.size.Add(int64(size)) }

func (g *garbage) collect() {
	const worthCollecting = 1 << 20
	g.collecting.Lock()
	defer g.collecting.Unlock()
	if g.size.Load() >= worthCollecting {
		g.size.Store(0)
		debug.FreeOSMemory()
	}
}
