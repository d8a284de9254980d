"""What each rule asks of a cluster, sized for the full study. `resources` overrides it."""

import re
import shutil
from typing import Any, NamedTuple

from surgsynth.config.study import Study


class Need(NamedTuple):
    gpus: int
    cpus: int
    mem_mb: int
    minutes: int
    partition: str | None = None
    qos: str | None = None
    constraint: str | None = None
    gpu_model: str | None = None
    gres: str | None = None


NEEDS = {
    "prepare_frames": Need(0, 8, 8_000, 480),
    "prepare_labelled": Need(0, 8, 8_000, 60),
    "prepare_base": Need(0, 1, 4_000, 30),
    "simulate_scenes": Need(0, 8, 8_000, 120),
    "simulate_phantom": Need(0, 8, 8_000, 30),
    "simulate_import": Need(0, 8, 8_000, 60),
    "finetune_latents": Need(1, 8, 16_000, 360),
    "finetune_train": Need(1, 8, 48_000, 720),
    "control_images": Need(0, 8, 8_000, 120),
    "control_train": Need(1, 8, 48_000, 720),
    "distill_train": Need(1, 8, 48_000, 720),
    "painter_frames": Need(1, 8, 16_000, 120),
    "painter_train": Need(1, 8, 16_000, 240),
    "finisher_train": Need(1, 8, 16_000, 60),
    "baselines_train": Need(1, 4, 16_000, 2880),
    "baselines_textures": Need(0, 1, 4_000, 60),
    "recolor_fit": Need(0, 4, 4_000, 30),
    "translate_plain": Need(0, 8, 4_000, 60),
    "translate_encode": Need(1, 8, 16_000, 30),
    "translate_shard": Need(1, 8, 24_000, 180),
    "translate_collect": Need(0, 8, 4_000, 60),
    "translate_card": Need(0, 1, 2_000, 30),
    "label_scenes": Need(0, 8, 8_000, 60),
    "label_frames": Need(0, 8, 8_000, 480),
    "label_labelled": Need(0, 8, 8_000, 60),
    "label_tokens": Need(1, 8, 16_000, 120),
    "label_train": Need(1, 8, 16_000, 120),
    "label_model": Need(0, 1, 2_000, 10),
    "label_apply": Need(1, 8, 16_000, 360),
    "label_budget": Need(1, 8, 16_000, 360),
    "label_card": Need(0, 1, 2_000, 30),
    "segmenter_train": Need(1, 8, 16_000, 240),
    "segmenter_model": Need(0, 1, 2_000, 10),
    "segmenter_sheet": Need(0, 1, 4_000, 10),
    "evaluate_labeller": Need(1, 8, 16_000, 60),
    "evaluate_segmenter": Need(1, 8, 16_000, 60),
    "evaluate_features": Need(1, 8, 16_000, 30),
    "evaluate_lpips": Need(1, 8, 16_000, 30),
    "evaluate_quality": Need(0, 8, 8_000, 60),
    "evaluate_consistency": Need(1, 8, 16_000, 60),
    "evaluate_results": Need(0, 1, 2_000, 10),
    "downstream_train": Need(1, 8, 16_000, 240),
    "clips_simulate": Need(0, 8, 8_000, 120),
    "clips_import": Need(0, 8, 8_000, 120),
    "clips_translate": Need(1, 8, 24_000, 180),
    "clips_unsteady": Need(1, 8, 24_000, 180),
    "clips_score": Need(1, 8, 16_000, 60),
    "clips_table": Need(0, 1, 2_000, 10),
    "clips_slices": Need(0, 1, 2_000, 10),
    "sweep_chart": Need(0, 1, 2_000, 10),
    "report_tables": Need(0, 1, 2_000, 10),
    "report_sheet": Need(0, 1, 2_000, 10),
    "report_ablation": Need(1, 4, 24_000, 20),
    "report_curves": Need(0, 1, 2_000, 10),
    "report_budgets": Need(0, 1, 2_000, 10),
    "report_speed": Need(0, 1, 2_000, 10),
    "report_card": Need(0, 1, 2_000, 10),
    "report_page": Need(0, 1, 2_000, 10),
    "trial_node": Need(1, 1, 4_000, 10),
    "trial_precision": Need(1, 4, 24_000, 20),
}
GPU_GRES = re.compile(r"gpu(?::(?!\d+$)(?P<model>[^:]+))?(?::(?P<count>\d+))?")
SEVERAL_GPUS = ("finetune_train", "control_train", "distill_train")
# Keys of `resources` that stand for several rules: all, and those that take a GPU.
GROUPS = ("default", "gpu")


def is_resumable(rule: str) -> bool:
    return rule.endswith("_train")


def need_of(study: Study, rule: str) -> Need:
    need, takes_gpu = NEEDS[rule], NEEDS[rule].gpus > 0
    for key in (*GROUPS, rule) if takes_gpu else ("default", rule):
        if key in study.resources:
            need = need._replace(**study.resources[key].model_dump(exclude_none=True))
    gres = GPU_GRES.fullmatch(need.gres or "")
    if gres and gres["count"]:
        need = need._replace(gpus=int(gres["count"]))
    if rule not in SEVERAL_GPUS:
        # `default: {gpus: 2}` must not hand GPUs to rules that cannot use them.
        need = need._replace(gpus=min(need.gpus, NEEDS[rule].gpus))
    if not (rule in study.resources and study.resources[rule].mem_mb):
        # Each GPU's process loads the whole model, and the whole checkpoint.
        need = need._replace(mem_mb=need.mem_mb * max(1, need.gpus))
    if gres:
        model = gres["model"] or need.gpu_model
        need = need._replace(gres=":".join(filter(None, ["gpu", model, str(need.gpus)])))
    if not need.gpus:
        need = need._replace(gpu_model=None, gres=None if gres else need.gres)
    return need


def uses_local_card(study: Study) -> bool:
    return study.device != "cpu" and bool(shutil.which("nvidia-smi"))


def snakemake_resources(study: Study, rule: str) -> dict[str, Any]:
    need, cluster = need_of(study, rule), study.cluster

    def minutes(wildcards: Any, attempt: int) -> int:
        # Training goes on in another slice, and so never needs longer.
        wanted = need.minutes * (1 if is_resumable(rule) else attempt)
        return min(wanted, cluster.longest_minutes or wanted)

    usual_partition = cluster.gpu_partition if need.gpus else cluster.cpu_partition
    resources: dict[str, Any] = {
        "mem_mb": lambda wildcards, attempt: need.mem_mb * (attempt + 1) // 2,
        "runtime": minutes,
        "nodes": 1,
        "slurm_partition": need.partition or usual_partition,
        "slurm_account": cluster.account,
        "qos": need.qos,
        "constraint": need.constraint,
        "gres": need.gres,
    }
    if need.gpus:
        # The local profile lets one job at a time have the workstation's card.
        resources |= {"cards": need.gpus, "local_card": int(uses_local_card(study))}
        if not GPU_GRES.fullmatch(need.gres or ""):
            resources |= {"gpu": need.gpus, "gpu_model": need.gpu_model}
    return {key: value for key, value in resources.items() if value is not None}
