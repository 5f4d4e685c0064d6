package sim

import "unsafe"

//go:wasmexport describe
func exportDescribe() unsafe.Pointer { return unsafe.Pointer(&module.description[0]) }

//go:wasmexport buffer
func exportBuffer() unsafe.Pointer { return unsafe.Pointer(&module.buffer[0]) }

//go:wasmexport reset
func exportReset() int32 {
	var ticks int
	if module.plant, ticks = module.start(module.parameters); module.plant == nil || ticks != int(int32(ticks)) {
		return 0
	}
	read()
	return int32(ticks)
}

//go:wasmexport step
func exportStep() int32 {
	ok := module.plant.Step(module.action)
	if read(); !ok {
		return 0
	}
	return 1
}

func read() { module.score[0] = module.plant.Read(module.state, module.observation) }
