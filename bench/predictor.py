"""Times Paddle's inference predictor, with oneDNN on, for the Go driver: predictor.py NAME THREADS."""

import sys

import paddle
from engines import Engine, read_inputs
from timing import answer, free_threads, spread_threads


class Predictor(Engine):
    def __init__(self, _name: str, threads: int) -> None:
        self.threads = threads

    def version(self) -> str:
        return str(paddle.__version__)

    def prepare(self, folder: str) -> bool:
        """Copies the inputs in once, and no output out, so that little of Python is timed."""
        config = paddle.inference.Config(f"{folder}/model.json", f"{folder}/model.pdiparams")
        config.enable_onednn()
        config.set_cpu_math_library_num_threads(self.threads)
        config.disable_glog_info()
        try:
            predictor = paddle.inference.create_predictor(config)
            for name, array in read_inputs(folder).items():
                predictor.get_input_handle(name).copy_from_cpu(array)
            predictor.run()
        except (RuntimeError, ValueError) as error:
            print(f"Paddle's predictor cannot run {folder}: {error}", file=sys.stderr)
            return False
        self.run = predictor.run
        spread_threads(self.threads, lambda: self.time(0.01, 0))
        return True

    def release(self) -> None:
        super().release()
        free_threads()


if __name__ == "__main__":
    answer(Predictor)
