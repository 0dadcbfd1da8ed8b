package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/internal/format/inference"
	"github.com/opkit/opkit/internal/format/modelfile"
)

// infer takes a request through its model's queue. It has a place there from before its body is read
// until its answer is sent, but a turn only while it computes, so slow clients leave no core idle.
func (s *server) infer(w http.ResponseWriter, r *http.Request, m *model) (err error) {
	defer func(start time.Time) { s.metrics.answered(m.Name, statusOf(err), time.Since(start)) }(time.Now())
	ctx, cancel := context.WithTimeout(r.Context(), s.Timeout)
	defer cancel()
	if !m.queue.join() {
		return refusef(http.StatusServiceUnavailable, "the queue of model %q is full, with %d requests waiting (--max-queue)", m.Name, s.MaxQueue)
	}
	defer m.queue.leave()
	body, err := s.bodies.read(r)
	if err != nil {
		return err
	}
	defer s.bodies.drop(body)

	job := job{server: s, response: inference.Response{Model: m.Name, Version: onlyVersion}}
	defer job.release()
	err = m.queue.inTurn(ctx, func() error {
		return m.use(func(program *opkit.Program) error {
			return job.run(ctx, program, body, r.Header.Get(inference.LengthHeader))
		})
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return refusef(http.StatusServiceUnavailable, "the request was not done within %v (--timeout)", s.Timeout)
	} else if err != nil {
		return err
	}
	if job.response.Write(w) != nil {
		err = context.Canceled      // for the metrics
		panic(http.ErrAbortHandler) // so that half an answer does not pass for a whole one
	}
	return nil
}

// job is one run of a model.
type job struct {
	*server
	tensors  []*opkit.Tensor // to release once the response is sent
	response inference.Response
}

func (j *job) release() {
	for _, t := range j.tensors {
		t.Release()
	}
}

func (j *job) run(ctx context.Context, program *opkit.Program, body []byte, jsonLength string) error {
	request, err := parse(program, body, jsonLength)
	if err != nil {
		return refusal{err, http.StatusBadRequest}
	}
	wanted, positions, err := chooseOutputs(request, program.Outputs())
	if err != nil {
		return err
	}
	args, err := j.bind(request.Inputs)
	if err != nil {
		return err
	}
	outputs, err := program.Run(ctx, append(args, opkit.Pin(j.Pin))...)
	if err != nil {
		return err
	}
	j.tensors, j.response.ID = append(j.tensors, outputs...), request.ID
	for i, at := range positions {
		j.response.Outputs = append(j.response.Outputs, inference.Output{Wanted: wanted[i], Tensor: outputs[at]})
	}
	return nil
}

func parse(program *opkit.Program, body []byte, jsonLength string) (*inference.Request, error) {
	if jsonLength != "0" {
		return inference.Parse(body, jsonLength)
	} else if inputs := program.Inputs(); len(inputs) == 1 {
		return inference.ParseRaw(body, inputs[0].Name, inputs[0].Meta)
	}
	return nil, errors.New("a body with no JSON suits only a model with one input")
}

// bind makes tensors of the inputs. The Program checks their names and shapes.
func (j *job) bind(inputs []inference.Input) (args []opkit.Arg, err error) {
	for _, in := range inputs {
		t, err := j.rt.NewTensor(in.Meta, func(data []byte) error {
			if err := in.Fill(data); err != nil {
				return refusef(http.StatusBadRequest, "input %s: %w", modelfile.Quote(in.Name), err)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		j.tensors, args = append(j.tensors, t), append(args, opkit.Input(in.Name, t))
	}
	return args, nil
}

// chooseOutputs gives the outputs to send, and the position of each among the model's.
func chooseOutputs(request *inference.Request, ports []opkit.Port) (wanted []inference.Wanted, positions []int, err error) {
	if len(request.Outputs) == 0 {
		for at, port := range ports {
			wanted, positions = append(wanted, inference.Wanted{Name: port.Name, Binary: request.BinaryOutputs}), append(positions, at)
		}
		return wanted, positions, nil
	}
	for _, out := range request.Outputs {
		at := slices.IndexFunc(ports, func(port opkit.Port) bool { return port.Name == out.Name })
		if at < 0 {
			return nil, nil, refusef(http.StatusBadRequest, "there is no output %s; the model gives %s",
				modelfile.Quote(out.Name), quoteNames(ports, func(port opkit.Port) string { return port.Name }))
		} else if slices.Contains(positions, at) {
			return nil, nil, refusef(http.StatusBadRequest, "output %s is asked for twice", modelfile.Quote(out.Name))
		}
		positions = append(positions, at)
	}
	return request.Outputs, positions, nil
}
