"""Every path of a study's results. What stands in braces is a wildcard."""


class Paths:
    def __init__(self, study: str, domain: str = "{domain}") -> None:
        self.results = results = f"results/{study}"
        work, models = f"{results}/work/{domain}", f"{results}/models/{domain}"
        private = f"{results}/private/{domain}"

        self.logs = f"{results}/logs"
        self.check = f"{results}/check"
        self.checkpoints = f"{results}/checkpoints"
        self.plans = f"{results}/work/.plans"

        self.base = f"{results}/work/base"
        self.scenes = f"{results}/scenes/{domain}"
        self.phantom = f"{work}/phantom"
        self.frames = f"{work}/frames"
        self.labelled = f"{work}/labelled"

        self.latents = f"{work}/latents"
        self.control_images = f"{work}/control_images{{other_kind}}"
        self.textures = f"{work}/textures"
        self.curves = f"{work}/curves/{{method}}"
        self.teacher = f"{models}/teacher"
        self.controlnet = f"{models}/controlnet{{other_kind}}"
        self.student = f"{models}/student"
        self.colors = f"{models}/colors.npz"
        self.painter_frames = f"{work}/painter_frames"
        self.painter = f"{models}/painter"
        self.finisher = f"{models}/finisher"
        self.gan = f"{models}/{{method}}"

        self.encoded = f"{work}/{{encoded}}/{{shard}}"
        self.shard = f"{work}/shards/{{method}}/{{shard}}"
        self.dataset = f"{results}/datasets/{domain}/{{method}}"
        self.manifest = f"{self.dataset}/manifest.csv"
        self.record = f"{self.dataset}/dataset.json"
        self.card = f"{self.dataset}/README.md"
        self.scored_card = f"{work}/cards/{{method}}.md"

        self.clip_scenes = f"{work}/clip_scenes"
        self.clips = f"{results}/clips/{domain}/{{method}}"
        self.unsteady_clips = f"{work}/unsteady_clips/{{method}}"
        self.clip_scores = f"{work}/clip_scores/{{way}}/{{method}}.npz"

        self.labeller_scenes = f"{work}/labeller_scenes"
        # For a study whose own size is too small for the labeller.
        self.larger_frames = f"{work}/larger/frames"
        self.larger_labelled = f"{work}/larger/labelled"
        self.tokens = f"{work}/tokens/{{images}}"
        self.labeller = f"{models}/labeller"
        self.model_labelled = f"{private}/model_labelled"
        self.teaching_frames = f"{work}/model_labelled/{{budget}}/{{seed}}"
        self.segmenter = f"{models}/segmenter"
        self.predictions = f"{private}/predictions.png"

        # One for each row of a table, label budget and seed.
        self.run = f"{work}/segmenters/{{model}}/{{row}}/{{budget}}/{{seed}}"
        self.scores = f"{work}/scores/{{model}}/{{row}}/{{budget}}/{{seed}}.npz"
        self.features = f"{work}/features/{{method}}/{{tag}}.npy"
        self.quality = f"{work}/quality.csv"
        self.consistency = f"{work}/consistency/{{method}}.npz"
        self.measurements = f"{work}/results.csv"

        self.table = f"{results}/tables/{{name}}.{{format}}"
        self.metrics = self.table.format(name="metrics", format="csv")
        self.figure = f"{results}/figures/{domain}/{{name}}.png"
        self.sweep = f"{results}/sweeps/{domain}.{{format}}"
        self.report = f"{results}/report.html"

        self.trial_check = f"{results}/work/.checks/{{name}}.json"
        self.trial_page, self.trial_table = f"{results}/trial.html", f"{results}/trial.csv"


def fill(pattern: str, **wildcards: object) -> str:
    """Fills these wildcards, and leaves the others."""
    for name, value in wildcards.items():
        pattern = pattern.replace(f"{{{name}}}", str(value))
    return pattern
