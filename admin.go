//go:build !opkit_noplugins

package opkit

import (
	"context"
	"errors"
	"os"

	"github.com/opkit/opkit/internal/admin"
)

type adminServer = admin.Server

// listenForAdmin makes the socket, if one is wanted. Nothing is answered on it until Open has finished.
func (rt *Runtime) listenForAdmin(option *string) (err error) {
	path := os.Getenv("OPKIT_ADMIN")
	if option != nil {
		path = *option
	}
	if path == "" {
		return nil
	}
	rt.admin, err = admin.Listen(path)
	if option == nil && errors.Is(err, admin.ErrInUse) { // the variable reaches a host's children and neighbours too
		rt.host.Backends.Config().Notices.Warn("opkit is ignoring OPKIT_ADMIN", "reason", err.Error())
		return nil
	} else if err == nil {
		rt.handleRequests(rt.admin)
	}
	return err
}

func (rt *Runtime) handleRequests(s *admin.Server) {
	timer := new(admin.Timer)
	timer.Watch = func(ctx context.Context) {
		rt.WatchCalls(ctx, func(c CallInfo) { timer.Add(c.Backend, c.Op, c.Duration) })
	}
	admin.Answer(s, admin.AskHost, func() admin.Host { return admin.Describe(rt) })
	admin.Answer(s, admin.AskBackends, rt.Backends)
	admin.Answer(s, admin.AskFolders, rt.Folders)
	admin.Answer(s, admin.AskKernels, rt.Kernels)
	admin.Answer(s, admin.AskStats, rt.Stats)
	admin.Answer(s, admin.AskEvents, admin.Recent(rt.Events(s.Context())))
	admin.Handle(s, admin.AskTimes, timer.Read)
	admin.Handle(s, admin.AskOps, rt.outlineOps)
	admin.Handle(s, admin.AskExplain, rt.explainCall)
	admin.Handle(s, admin.DoReload, rt.Reload)
	admin.Handle(s, admin.DoUnload, func(ctx context.Context, name string) (any, error) { return nil, rt.Unload(ctx, name) })
}

func (rt *Runtime) outlineOps(_ context.Context, name string) ([]admin.Op, error) {
	if name == "" {
		return convert(rt.Ops(), admin.Outline), nil
	}
	op, err := rt.Op(name)
	if err != nil {
		return nil, err
	}
	return []admin.Op{admin.Outline(op)}, nil
}

func (rt *Runtime) explainCall(ctx context.Context, call admin.Call) (Explanation, error) {
	args := []Arg{Pin(call.Pin)}
	for _, in := range call.Inputs {
		args = append(args, InputMeta(in.Name, in.Meta()))
	}
	for name, value := range call.Attrs {
		args = append(args, Attr(name, value.Attribute))
	}
	return rt.Explain(ctx, call.Op, args...)
}
