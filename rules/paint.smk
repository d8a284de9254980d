use rule label_apply as painter_frames with:
    input:
        labeller=lambda w: fill(paths.run, **vars(runs.painters_labeller(plan[w]))),
        frames=lambda w: plan[w].labeller_frames,
        tokens=fill(paths.tokens, images="frames"),
    output:
        out=directory(paths.painter_frames),
    params:
        **call("critic.frames:label_by_every_class", shape=lambda w: plan[w].shape),
    log:
        f"{LOGS}/painter_frames/{{domain}}.log",
    threads: cpus("painter_frames")
    priority: FIRST
    resources:
        **request("painter_frames"),


rule painter_train:
    input:
        scenes=paths.scenes,
        frames=paths.painter_frames,
    output:
        out=directory(paths.painter),
        curves=directory(fill(paths.curves, method="painter")),
    params:
        **painter_call(study.painter.part(PainterTraining)),
    log:
        f"{LOGS}/painter_train/{{domain}}.log",
    threads: cpus("painter_train")
    priority: FIRST
    resources:
        **request("painter_train"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


use rule painter_train as finisher_train with:
    input:
        scenes=paths.scenes,
        frames=paths.painter_frames,
        drafts=fill(paths.shard, method="draft", shard=0),
        start=paths.painter,
    output:
        out=directory(paths.finisher),
        curves=directory(fill(paths.curves, method="finisher")),
    params:
        **painter_call(study.finisher.after(study.painter)),
    log:
        f"{LOGS}/finisher_train/{{domain}}.log",
    threads: cpus("finisher_train")
    priority: FIRST
    resources:
        **request("finisher_train"),


rule painter:
    input:
        expand(paths.painter, domain=DOMAINS),


rule finisher:
    input:
        expand(paths.finisher, domain=DOMAINS),
