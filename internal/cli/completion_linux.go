package cli

import "github.com/bulkhead/bulkhead/internal/drill"

func drillChoices() (choices []choice) {
	for _, d := range drill.Drills {
		choices = append(choices, choice{d.Name, d.Summary})
	}
	return append(choices, choice{allDrills, "every drill in turn"})
}

func variantChoices() (choices []choice) {
	for _, d := range drill.Drills {
		for _, variant := range d.Variants {
			choices = append(choices, choice{variant, "a form of " + d.Name})
		}
	}
	return choices
}
