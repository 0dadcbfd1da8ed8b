package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"

	"github.com/opkit/opkit/examples/internal/hub"
)

const configFile = "config.json"

// config is timm's config.json.
type config struct {
	Architecture string
	Classes      int           `json:"num_classes"`
	Pooling      string        `json:"global_pool"`
	Labels       []string      `json:"label_names"`
	Image        preprocessing `json:"pretrained_cfg"`
}

// plainResNet leaves out variants such as resnet18d, whose stems and shortcuts differ.
var plainResNet = regexp.MustCompile(`^resnet(18|26|34|50|101|152|200)$`)

func readConfig(files fs.FS) (*config, error) {
	c := &config{Pooling: "avg"}
	if err := decodeConfig(files, c); err != nil {
		return nil, err
	}
	if err := c.check(); err != nil {
		return nil, fmt.Errorf("unsupported model: %s: %w", configFile, err)
	}
	return c, nil
}

func decodeConfig(files fs.FS, into any) error {
	data, err := fs.ReadFile(files, configFile)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), into); err != nil {
		return fmt.Errorf("invalid model: %s: %w", configFile, err)
	}
	return nil
}

func (c *config) check() error {
	if !plainResNet.MatchString(c.Architecture) || c.Pooling != "avg" {
		return fmt.Errorf("architecture is %q and global_pool is %q; want one of timm's plain ResNets, such as resnet18, and avg",
			c.Architecture, c.Pooling)
	}
	return c.Image.check()
}

// labels names the classes, as far as their names can be had.
func (a *app) labels(ctx context.Context, c *config) ([]string, error) {
	if a.labelFile != "" {
		return a.ReadLines(a.labelFile)
	}
	const imageNetClasses = 1000
	if c.Labels != nil || c.Classes != imageNetClasses || hub.IsFolder(a.Model) {
		return c.Labels, nil
	}
	// timm's models come without ImageNet's names, and this one has them.
	var other struct{ ID2Label map[int]string }
	files, err := a.Files(ctx, "microsoft/resnet-50")
	if err == nil {
		err = decodeConfig(files, &other)
	}
	if err != nil {
		a.PrintErrln("classify: going on without the names of the classes:", err)
		return nil, nil
	}
	labels := make([]string, c.Classes)
	for i := range labels {
		labels[i] = other.ID2Label[i]
	}
	return labels, nil
}

func label(labels []string, class int) string {
	if class < len(labels) && labels[class] != "" {
		return labels[class]
	}
	return "class " + strconv.Itoa(class)
}
