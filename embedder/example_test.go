package embedder_test

// These examples run tiny models with random weights, so only the form of their results means anything.

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/opkit/opkit"
	"github.com/opkit/opkit/backends/native"
	"github.com/opkit/opkit/embedder"
)

func Example() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx, opkit.WithBackend(native.New()))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	// In place of this tiny model, use a download of sentence-transformers/all-MiniLM-L6-v2.
	model, err := embedder.Load(ctx, rt, os.DirFS("testdata/bert"))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	vectors, err := model.Encode(ctx, []string{"A cat sleeps.", "Stocks fell."})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(vectors), "vectors of", len(vectors[0]))
	// Output: 2 vectors of 24
}

func ExampleWithFile() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx, opkit.WithBackend(native.New()))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	folder := os.DirFS("testdata/exports")
	model, err := embedder.LoadWith(ctx, rt, folder, embedder.WithFile("quantized.onnx"))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	fmt.Println(model.Dim(), "dims, from at most", model.MaxTokens(), "tokens")
	// Output: 8 dims, from at most 32 tokens
}

func ExampleClassifier_Score() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx, opkit.WithBackend(native.New()))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	folder := os.DirFS("testdata/bert-classifier") // or cross-encoder/ms-marco-MiniLM-L6-v2
	reranker, err := embedder.LoadClassifier(ctx, rt, folder)
	if err != nil {
		log.Fatal(err)
	}
	defer reranker.Close()
	scores, err := reranker.Score(ctx, "who wrote Emma?", []string{"Jane Austen did.", "Stocks fell."})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", scores)
	// Output: [0.49 0.45]
}

func ExampleClassifier_Classify() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx, opkit.WithBackend(native.New()))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	folder := os.DirFS("testdata/distilbert-classifier") // or distilbert-base-uncased-finetuned-sst-2-english
	classifier, err := embedder.LoadClassifier(ctx, rt, folder)
	if err != nil {
		log.Fatal(err)
	}
	defer classifier.Close()
	classes, err := classifier.Classify(ctx, []string{"The cat sleeps."})
	if err != nil {
		log.Fatal(err)
	}
	for _, class := range classes[0] {
		fmt.Printf("%s %.2f\n", class.Label, class.Score)
	}
	// Output:
	// bad 0.47
	// good 0.30
	// fair 0.22
}

func ExampleTagger_Tag() {
	ctx := context.Background()
	rt, err := opkit.Open(ctx, opkit.WithBackend(native.New()))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	folder := os.DirFS("testdata/bert-tagger") // or dslim/bert-base-NER
	tagger, err := embedder.LoadTagger(ctx, rt, folder)
	if err != nil {
		log.Fatal(err)
	}
	defer tagger.Close()
	text := "Zoë"
	spans, err := tagger.Tag(ctx, []string{text})
	if err != nil {
		log.Fatal(err)
	}
	for _, span := range spans[0] {
		fmt.Println(span.Label, text[span.Start:span.End])
	}
	// Output: PER Zoë
}
