package admission_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/brim/brim/admission"
)

func ExampleLimiter() {
	limiter, err := admission.New(admission.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer limiter.Close()

	squares := make([]int, 5)
	var jobs sync.WaitGroup
	for i := range squares {
		if err := limiter.Acquire(context.Background()); err != nil {
			break
		}
		jobs.Go(func() {
			defer limiter.Release()
			squares[i] = i * i
		})
	}
	jobs.Wait()
	fmt.Println(squares)
	// Output: [0 1 4 9 16]
}

func ExampleRule_Step() {
	rule, err := admission.Config{Concurrency: 20, Low: 15, High: 30}.Rule(15, 0)
	if err != nil {
		log.Fatal(err)
	}
	limit := rule.Start
	for _, pressure := range []float64{70, 40, 20, 5} {
		limit = rule.Step(limit, admission.Reading{Signal: admission.Pressure, Pressure: pressure}, admission.Load{HeldBack: true})
		fmt.Printf("pressure %2.0f: limit %d\n", pressure, limit)
	}
	// Output:
	// pressure 70: limit 15
	// pressure 40: limit 14
	// pressure 20: limit 14
	// pressure  5: limit 15
}
