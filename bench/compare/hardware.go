package main

import (
	"fmt"
	"os"
	"regexp"

	"github.com/skiff/skiff/resources"
)

func hardware(res *resources.Handle) string {
	info, _ := os.ReadFile("/proc/cpuinfo") // other systems go without the processor's name
	if name := processor(string(info)); name != "" {
		return fmt.Sprintf("%s, %s", res, name)
	}
	return res.String()
}

// designs names the processors of servers, by vendor, family and model.
var designs = map[[3]string]string{
	{"AuthenticAMD", "23", "49"}: "Zen 2",
	{"AuthenticAMD", "25", "1"}:  "Zen 3",
	{"AuthenticAMD", "25", "17"}: "Zen 4",
	{"AuthenticAMD", "26", "2"}:  "Zen 5",
	{"GenuineIntel", "6", "85"}:  "Skylake or Cascade Lake",
	{"GenuineIntel", "6", "106"}: "Ice Lake",
	{"GenuineIntel", "6", "143"}: "Sapphire Rapids",
	{"GenuineIntel", "6", "207"}: "Emerald Rapids",
	{"GenuineIntel", "6", "173"}: "Granite Rapids",
}

// processor adds the family and model to the brand, of which a virtual machine may show no more than "AMD EPYC".
func processor(cpuinfo string) string {
	field := func(name string) string {
		if match := regexp.MustCompile(`(?m)^` + name + `\s*: (.+)`).FindStringSubmatch(cpuinfo); match != nil {
			return match[1]
		}
		return ""
	}
	brand, family, model := field("model name"), field("cpu family"), field("model")
	if family == "" || model == "" {
		return brand
	}
	if design, ok := designs[[3]string{field("vendor_id"), family, model}]; ok {
		brand += " " + design
	}
	return fmt.Sprintf("%s (family %s, model %s)", brand, family, model)
}
