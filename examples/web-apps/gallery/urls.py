from hashlib import sha256

from django.contrib import admin
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpRequest, JsonResponse
from django.urls import path

from gallery.endpoint import endpoint
from gallery.models import Picture


@login_required(login_url="/admin/login/")
def pictures(request: HttpRequest) -> JsonResponse:
    page = Paginator(Picture.objects.order_by("id"), 1).get_page(request.GET.get("page"))
    listed = [{"title": it.title, "sha256": sha256(it.file.read()).hexdigest()} for it in page]
    response = JsonResponse(listed, safe=False)
    if page.has_next():
        response["Link"] = f'<?page={page.next_page_number()}>; rel="next"'
    return response


urlpatterns = [path("admin/", admin.site.urls), path("pictures", pictures), path("api/autonoma", endpoint)]
